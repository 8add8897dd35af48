package chat

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"

	"croft/agent"
	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
)

// receiveFiles reads the files of a multipart form, and adds its other fields to Request.Form. File names keep their
// directories.
func (rc *chatContext) receiveFiles() (files []agent.File, err error) {
	const maxParts = 2000
	parts, err := rc.Request.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return nil, nil
	}
	for n := 0; err == nil; n++ {
		var part *multipart.Part
		var content []byte
		if part, err = parts.NextPart(); err != nil {
			break
		} else if n == maxParts {
			return nil, apierror.Limit("one form can hold %d files at most", maxParts)
		}
		if content, err = io.ReadAll(part); part.FileName() != "" {
			files = append(files, agent.File{Name: getUploadPath(part), Data: content})
		} else {
			rc.Request.Form.Set(part.FormName(), string(content))
		}
	}
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return nil, apierror.Limit("the files are too large: one form can hold %d MB at most", tooLarge.Limit/limits.MB)
	} else if err != io.EOF { //nolint:errorlint // a wrapped EOF means a truncated form
		return nil, apierror.Invalid("the form cannot be read: %v", err)
	}
	return files, nil
}

// getUploadPath returns part's file name including the directories that Part.FileName strips.
func getUploadPath(part *multipart.Part) string {
	_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // FileName has parsed it already
	return parameters["filename"]
}

func (rc *chatContext) buildBlobPath(blob agent.Blob) string {
	return rc.buildChatPath("/files/" + url.PathEscape(blob.Hash) + "?" + url.Values{"name": {blob.Name}}.Encode())
}

// sendChatFile sends images inline, text as text/plain, and anything else as a download, so that no file can run scripts.
func (h *Handlers) sendChatFile(rc *chatContext) error {
	content, err := kv.Read(h.DB, func(tx *kv.Tx) ([]byte, error) {
		return agent.GetBlobContent(tx, rc.Access, rc.getChatID(), rc.Request.PathValue("hash"))
	})
	if err != nil {
		return err
	}
	contentType, disposition := http.DetectContentType(content), "inline"
	switch {
	case agent.Blob{Type: contentType}.IsImage():
	case contentType != "application/pdf" && diff.IsText(content):
		contentType = plainTextType
	default:
		contentType, disposition = "application/octet-stream", "attachment"
	}
	rc.Writer.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	rc.Writer.Header().Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": rc.GetValue("name")}))
	return rc.SendBytes(contentType, content)
}

const plainTextType = "text/plain; charset=utf-8"
