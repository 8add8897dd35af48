package agent

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"croft/agent/skill"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
)

// The entries of an archive.
const (
	manifestEntry = "chat.json"
	messagesEntry = "messages.jsonl"
	themeEntry    = "theme.json"
	filesDir      = "files/"
	skillsDir     = "skills"
	archiveFormat = 1
)

// archiveManifest is the content of manifestEntry.
type archiveManifest struct {
	Format    int             `json:"croft_chat"`
	Title     string          `json:"title"`
	CreatedAt instant.Instant `json:"created_at"`
	Messages  int             `json:"messages"`
}

// forEachBlob visits the blobs that a message refers to.
func (m *Message) forEachBlob(visit func(*Blob)) {
	for i := range m.Attachments {
		visit(&m.Attachments[i])
	}
	for i := range m.Calls {
		call := &m.Calls[i]
		if call.FullResult.Hash != "" {
			visit(&call.FullResult)
		}
		for j := range call.Media {
			visit(&call.Media[j])
		}
		for j := range call.Changes {
			visit(&call.Changes[j].Before)
			visit(&call.Changes[j].After)
		}
	}
}

// Export writes one of the caller's chats as a zip archive. It writes nothing if the chat is not found.
func (s *Service) Export(access account.Access, id string, to io.Writer) error {
	var chat Chat
	var chatMessages []Message
	var themeJSON []byte
	skills := map[string]skill.Skill{}
	err := s.DB.View(func(tx *kv.Tx) (err error) {
		if chat, err = Find(tx, access, id); err != nil {
			return err
		}
		chatMessages = chat.listMessagesFrom(tx, 1)
		for _, m := range chatMessages {
			if loaded := getLatestSkill(tx, chat.Workspace, m.Name); m.Role == Instructions && loaded.Name != "" {
				skills[loaded.Name] = loaded
			}
		}
		themeJSON, err = json.MarshalIndent(ResolveTheme(tx, access, chat), "", "  ")
		return err
	})
	if err != nil {
		return err
	}
	archive := archiveWriter{Writer: zip.NewWriter(to), modifiedAt: chat.UpdatedAt}
	archive.writeJSONLines(manifestEntry, archiveManifest{archiveFormat, chat.Title, chat.CreatedAt, len(chatMessages)})
	archive.writeFile(themeEntry, themeJSON)
	var lines []any
	files := map[string]Blob{}
	for _, m := range chatMessages {
		lines = append(lines, m)
		m.forEachBlob(func(blob *Blob) { files[blob.Hash] = *blob })
	}
	archive.writeJSONLines(messagesEntry, lines...)
	// Read each blob in its own transaction, so that a slow download does not hold one open.
	for _, hash := range slices.Sorted(maps.Keys(files)) {
		content, err := kv.Read(s.DB, func(tx *kv.Tx) ([]byte, error) { return GetBlobContent(tx, access, id, hash) })
		if err != nil {
			return err
		}
		archive.writeFile(filesDir+hash, content)
	}
	for name, loaded := range skills {
		archive.writeFile(skillsDir+"/"+name+"/SKILL.md", loaded.Markdown())
		for path, content := range loaded.Files {
			archive.writeFile(skillsDir+"/"+name+"/"+path, content)
		}
	}
	return errors.Join(archive.err, archive.Close())
}

// archiveWriter records its first error and ignores later writes.
type archiveWriter struct {
	*zip.Writer
	modifiedAt instant.Instant
	err        error
}

func (a *archiveWriter) writeEntry(name string, write func(io.Writer) error) {
	if a.err != nil {
		return
	}
	var entry io.Writer
	if entry, a.err = a.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: a.modifiedAt.Time()}); a.err == nil {
		a.err = write(entry)
	}
}

func (a *archiveWriter) writeFile(name string, content []byte) {
	a.writeEntry(name, func(entry io.Writer) error { _, err := entry.Write(content); return err })
}

func (a *archiveWriter) writeJSONLines(name string, values ...any) {
	a.writeEntry(name, func(entry io.Writer) (err error) {
		encoder := json.NewEncoder(entry)
		encoder.SetEscapeHTML(false)
		for i := 0; i < len(values) && err == nil; i++ {
			err = encoder.Encode(values[i])
		}
		return err
	})
}
