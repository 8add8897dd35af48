package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"path"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
)

// Blob refers to content stored with a chat: an attachment, a large tool result, or a file's content before or after a change.
type Blob struct {
	// Hash is the content's SHA-256 in hex.
	Hash string `json:"sha256"`
	Name string `json:"name,omitempty"`
	// Type is textType, one of mediaTypes, or empty for the content of a Change.
	Type string `json:"type,omitempty"`
	Size int    `json:"size"`
}

const (
	textType = "text/plain"
	pdfType  = "application/pdf"
)

// mediaTypes are the non-text content types that models accept.
var mediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", pdfType}

// IsText reports whether the content is UTF-8 text.
func (b Blob) IsText() bool { return b.Type == textType }

// IsImage reports whether the content is an image that a browser can safely display.
func (b Blob) IsImage() bool { return b.Type != pdfType && slices.Contains(mediaTypes, b.Type) }

var blobs = kv.NewWorkspaceTable[[]byte]("chat_blobs")

func hashContent(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// File is content with a name, such as an upload.
type File struct {
	Name, Type string
	Data       []byte
}

func (r Ref) storeBlob(tx *kv.Tx, file File) Blob {
	blob := Blob{Hash: hashContent(file.Data), Name: file.Name, Type: file.Type, Size: len(file.Data)}
	blobs.Put(tx, r.key().Text(blob.Hash), file.Data)
	return blob
}

func (r Ref) loadBlob(tx *kv.Tx, blob Blob) []byte {
	content, _ := blobs.Get(tx, r.key().Text(blob.Hash))
	return content
}

// GetBlobContent returns the blob with that hash from one of the caller's chats.
func GetBlobContent(tx *kv.Tx, access account.Access, id, hash string) ([]byte, error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return nil, err
	}
	content, found := blobs.Get(tx, chat.key().Text(hash))
	if !found {
		return nil, apierror.NewNotFound()
	}
	return content, nil
}

// Limits per message. The media limits keep base64 content within Anthropic's 5 MB per image and 32 MB per request.
const (
	MaxTextBytes     = limits.MB
	MaxAttachments   = 20
	MaxAttachedBytes = 20 * limits.MB
	maxImageBytes    = 5 * limits.MB / 4 * 3
)

// detectContentType inspects the content, because the file name and the declared type may be wrong.
func detectContentType(content []byte) string {
	if detected := http.DetectContentType(content); slices.Contains(mediaTypes, detected) {
		return detected
	}
	return textType
}

func checkAttachment(file File) (File, error) {
	file.Name = toSingleLine(path.Base(strings.ReplaceAll(file.Name, `\`, "/")), maxTitleBytes)
	switch file.Type = detectContentType(file.Data); {
	case file.Type == pdfType:
	case file.Type != textType:
		if len(file.Data) > maxImageBytes {
			return file, apierror.Limit("the image %s has %d bytes, past the limit of %.2f MB", file.Name, len(file.Data), float64(maxImageBytes)/limits.MB)
		}
	case !strings.Contains(http.DetectContentType(file.Data), "utf-16") && bytes.IndexByte(file.Data, 0) >= 0:
		return file, apierror.Invalid("the file %s is neither text, a PDF, nor a PNG, JPEG, GIF or WebP image", file.Name)
	case len(file.Data) > MaxTextBytes:
		return file, apierror.Limit("the file %s has %d bytes, past the limit of %d MB for attached text", file.Name, len(file.Data), MaxTextBytes/limits.MB)
	default:
		file.Data = []byte(provider.DecodeText(file.Data, textType))
	}
	return file, nil
}
