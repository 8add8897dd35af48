package agent

import (
	"cmp"
	"slices"

	"croft/agent/filesystem"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/connector/providers"
)

// Source is a Directory on the host or a Connection alias. Croft's own tools are available without a source.
type Source struct {
	Directory  string `cbor:"Folder"`
	Connection string `cbor:"Connection"`
	// ReadOnlyTools names the MCP tools that the person has marked as read-only.
	ReadOnlyTools []string `cbor:"Reads"`
}

// Name returns the path or the alias. They cannot collide, because a path is absolute.
func (s Source) Name() string { return cmp.Or(s.Directory, s.Connection) }

const maxSources = 30

func (s *Setup) findSource(name string) (Source, bool) {
	i := slices.IndexFunc(s.Sources, func(source Source) bool { return source.Name() == name })
	if i < 0 {
		return Source{}, false
	}
	return s.Sources[i], true
}

func (s *Setup) attach(source Source) error {
	switch i := slices.IndexFunc(s.Sources, func(other Source) bool { return other.Name() == source.Name() }); {
	case i >= 0:
		s.Sources[i] = source
	case len(s.Sources) == maxSources:
		return apierror.Limit("a chat can have at most %d sources", maxSources)
	default:
		s.Sources = append(s.Sources, source)
	}
	return nil
}

func (s *Setup) listDirectories() (dirs []string) {
	for _, source := range s.Sources {
		if source.Directory != "" {
			dirs = append(dirs, source.Directory)
		}
	}
	return dirs
}

// CheckDirectoryAccess returns an error if the caller may not attach directories.
func (s *Service) CheckDirectoryAccess(access account.Access) error {
	switch {
	case !access.IsOperator():
		return apierror.New(apierror.Forbidden, "folders are on the server itself, so only its operator can use them")
	case !s.DirectoryPolicy.IsEnabled():
		return apierror.New(apierror.Forbidden, "folders are off on a public server").WithHint("Start Croft with --allow-folders DIR to turn them on.")
	}
	return nil
}

// openDirectory is the only function that opens a directory, so the access check always runs.
func (s *Service) openDirectory(access account.Access, dir string) (*filesystem.Directory, error) {
	if err := s.CheckDirectoryAccess(access); err != nil {
		return nil, err
	}
	return s.DirectoryPolicy.Open(dir)
}

// ListAttachableConnections returns the connections that the caller can attach.
func (s *Service) ListAttachableConnections(access account.Access) ([]connector.Connection, error) {
	all, err := s.Connectors.List(access)
	return slices.DeleteFunc(all, func(c connector.Connection) bool {
		return c.Provider == providers.AI.Name || c.Local && s.CheckDirectoryAccess(access) != nil
	}), err
}

func (s *Service) findAttachableConnection(access account.Access, alias string) (connector.Connection, error) {
	all, err := s.ListAttachableConnections(access)
	if i := slices.IndexFunc(all, func(c connector.Connection) bool { return c.Alias == alias }); i >= 0 {
		return all[i], nil
	}
	return connector.Connection{}, cmp.Or[error](err, apierror.New(connector.ConnectionNotFound, "this workspace has no connection %.80q that your chats can use", alias))
}

func (s *Service) checkSource(access account.Access, source Source) (Source, error) {
	if source.Directory == "" {
		_, err := s.findAttachableConnection(access, source.Connection)
		return source, err
	}
	directory, err := s.openDirectory(access, source.Directory)
	if err != nil {
		return source, err
	}
	defer directory.Close()
	return Source{Directory: directory.Path()}, nil
}

// Attach adds a source, or replaces its ReadOnlyTools. The model can use it from the next turn.
func (s *Service) Attach(access account.Access, id string, source Source) error {
	source, err := s.checkSource(access, source)
	if err != nil {
		return err
	}
	return s.updateChat(access, id, func(_ *kv.Tx, chat *Chat) error { return chat.attach(source) })
}

// Detach removes a source, with immediate effect.
func (s *Service) Detach(access account.Access, id, name string) error {
	return s.updateChat(access, id, func(_ *kv.Tx, chat *Chat) error {
		chat.Sources = slices.DeleteFunc(chat.Sources, func(source Source) bool { return source.Name() == name })
		return nil
	})
}

// SuggestPaths returns up to limit paths in the attached directories that match the text typed after an @.
func (s *Service) SuggestPaths(access account.Access, setup Setup, typed string, limit int) (paths []string, err error) {
	for _, dir := range setup.listDirectories() {
		directory, err := s.openDirectory(access, dir)
		if err != nil {
			return nil, err
		}
		found, err := directory.SuggestPaths(typed, limit)
		if directory.Close(); err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths[:min(len(paths), limit)], nil
}
