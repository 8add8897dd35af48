package agent

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"croft/agent/skill"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
)

// MaxArchive limits an archive's size in bytes, both compressed and uncompressed.
const MaxArchive = 256 * limits.MB

// parsedArchive is the validated content of an archive.
type parsedArchive struct {
	archiveManifest
	messages []Message
	files    map[string][]byte
	skills   []skill.Skill
	theme    json.RawMessage
}

// Import creates a chat from an export, in ask mode and without sources. It calls no model. It adds a skill only if the
// workspace has none of that name.
func (s *Service) Import(access account.Access, archive io.ReaderAt, size int64) (Chat, error) {
	if _, err := getOwnerKey(access); err != nil {
		return Chat{}, err
	}
	parsed, err := parseArchive(archive, size)
	if err != nil {
		return Chat{}, err
	}
	return kv.Write(s.DB, func(tx *kv.Tx) (Chat, error) {
		tx.RequireSpace(access.Workspace())
		chat := s.newChat(tx, access.Workspace(), access.Actor().Person, Setup{Mode: Ask})
		chat.Title, chat.Theme, chat.CreatedAt = toSingleLine(parsed.Title, maxTitleBytes), parsed.theme, cmp.Or(parsed.CreatedAt, chat.CreatedAt)
		chat.HasFinalTitle = chat.Title != ""
		for _, m := range parsed.messages {
			s.appendMessage(tx, &chat, m)
			chat.Usage.Input += m.Usage.Input
			chat.Usage.Output += m.Usage.Output
		}
		for _, content := range parsed.files {
			chat.storeBlob(tx, File{Data: content})
		}
		for _, each := range parsed.skills {
			if getLatestSkill(tx, chat.Workspace, each.Name).Name == "" {
				s.saveSkill(tx, access, each)
			}
		}
		chats.Put(tx, chat.key(), chat)
		return chat, nil
	})
}

func newImportError(format string, args ...any) error {
	return apierror.Invalid("the archive cannot be imported: "+format, args...).WithHint("Nothing was imported. Export the chat again.")
}

func parseArchive(archive io.ReaderAt, size int64) (parsed parsedArchive, err error) {
	root, err := openArchive(archive, size)
	if err != nil {
		return parsed, err
	}
	text, err := readText(root, manifestEntry)
	if err = cmp.Or(err, json.Unmarshal(text, &parsed.archiveManifest)); err != nil {
		return parsed, newImportError("%s: %v", manifestEntry, err)
	}
	if parsed.Format != archiveFormat {
		return parsed, newImportError("its format is %d, and this Croft reads format %d", parsed.Format, archiveFormat)
	}
	if parsed.messages, err = readMessages(root); err != nil {
		return parsed, err
	}
	if len(parsed.messages) < parsed.Messages {
		return parsed, newImportError("%s has %d of its %d messages", messagesEntry, len(parsed.messages), parsed.Messages)
	}
	if parsed.files, err = readFiles(root, parsed.messages); err != nil {
		return parsed, err
	}
	if text, err = readText(root, themeEntry); err == nil {
		parsed.theme, err = parseTheme(string(text))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return parsed, newImportError("%s: %v", themeEntry, err)
	}
	if _, err := fs.Stat(root, skillsDir); err != nil {
		return parsed, nil //nolint:nilerr // it has no skills
	}
	dir, _ := fs.Sub(root, skillsDir) // the name is valid
	if parsed.skills, err = skill.ReadDirectory(dir); err != nil {
		return parsed, newImportError("%s: %v", skillsDir, err)
	}
	return parsed, nil
}

// openArchive returns the directory that contains manifestEntry. Extracting and zipping again adds a top-level directory.
func openArchive(archive io.ReaderAt, size int64) (fs.FS, error) {
	tooLarge := apierror.Limit("the archive is past the limit of %d MB", MaxArchive/limits.MB)
	if size > MaxArchive {
		return nil, tooLarge
	}
	zipReader, err := zip.NewReader(archive, size)
	if err != nil {
		return nil, newImportError("it is not a zip file, or it has been cut short")
	}
	var total uint64
	for _, file := range zipReader.File { // zip.Reader enforces each declared size
		if total += min(file.UncompressedSize64, MaxArchive+1); total > MaxArchive {
			return nil, tooLarge
		}
	}
	for _, pattern := range []string{manifestEntry, "*/" + manifestEntry} {
		if found, _ := fs.Glob(zipReader, pattern); len(found) > 0 {
			return fs.Sub(zipReader, path.Dir(found[0]))
		}
	}
	return nil, newImportError("it has no %s, so it is not a chat's export", manifestEntry)
}

func readText(root fs.FS, name string) ([]byte, error) {
	content, err := fs.ReadFile(root, name)
	return []byte(provider.DecodeText(content, textType)), err
}

func readMessages(root fs.FS) (chatMessages []Message, err error) {
	text, err := readText(root, messagesEntry)
	if err != nil {
		return nil, newImportError("%s: %v", messagesEntry, err)
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var m Message
		if err := json.Unmarshal(line, &m); err != nil {
			return nil, newImportError("line %d of %s: %v", number, messagesEntry, err)
		}
		if !slices.Contains(roles, m.Role) || m.Role != Assistant && len(m.Calls) > 0 {
			return nil, newImportError("line %d of %s is not a message", number, messagesEntry)
		}
		for i, call := range m.Calls {
			if !bytes.HasPrefix(call.Input, []byte("{")) {
				return nil, newImportError("a call on line %d of %s has no input", number, messagesEntry)
			} else if !call.State.IsFinal() {
				m.Calls[i] = call.markInterrupted()
			}
		}
		chatMessages = append(chatMessages, m)
	}
	return chatMessages, nil
}

// readFiles reads the blobs of messages, and recomputes each one's size and type from its content.
func readFiles(root fs.FS, chatMessages []Message) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for i := range chatMessages {
		chatMessages[i].forEachBlob(func(blob *Blob) {
			content, read := files[blob.Hash]
			if !read {
				content, _ = fs.ReadFile(root, filesDir+blob.Hash) // a missing file fails the hash check
			}
			if !read && hashContent(content) != blob.Hash {
				err = cmp.Or(err, newImportError("the file %.80q of message %d is missing or damaged", cmp.Or(blob.Name, blob.Hash), i+1))
			}
			if files[blob.Hash], blob.Size = content, len(content); blob.Type != "" {
				blob.Type = detectContentType(content)
			}
		})
	}
	return files, err
}
