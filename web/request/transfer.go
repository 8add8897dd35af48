package request

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"croft/internal/apierror"
	"croft/internal/download"
)

// ReceiveFile passes the first file of a multipart form to handle, and adds the fields before it to Request.Form.
func (rc *Context) ReceiveFile(handle func(*multipart.Part) error) error {
	defer io.Copy(io.Discard, rc.Request.Body) //nolint:errcheck // a browser reads the response only after it has sent the whole body
	const maxFields = 8
	parts, err := rc.Request.MultipartReader()
	for n := 0; err == nil && n < maxFields; n++ {
		var part *multipart.Part
		if part, err = parts.NextPart(); err != nil {
			break
		}
		if part.FileName() != "" {
			return handle(part)
		}
		var text []byte
		text, err = io.ReadAll(io.LimitReader(part, MaxFormBytes))
		rc.Request.Form.Set(part.FormName(), string(text))
	}
	return apierror.Invalid("no file came with the form").WithHint("Choose a file.")
}

// SendDownload sends the output of write as an attachment, with a content type that browsers do not execute.
func (rc *Context) SendDownload(name string, write func(io.Writer) error) error {
	return download.Send(rc.Writer, http.Header{
		"Content-Type":            {"application/octet-stream"},
		"Content-Disposition":     {mime.FormatMediaType("attachment", map[string]string{"filename": name})},
		"Content-Security-Policy": {"sandbox; default-src 'none'; frame-ancestors 'none'"},
	}, write)
}

// SendPreview sends untrusted html for a sandboxed frame. A top-level navigation is redirected to page, so that the markup
// cannot impersonate Croft.
func (rc *Context) SendPreview(html, page string) error {
	if rc.Request.Header.Get("Sec-Fetch-Dest") == "document" {
		return rc.Redirect(page)
	}
	SetFrameHeaders(rc.Writer.Header(), previewPolicy)
	_, _ = fmt.Fprint(rc.Writer, `<!doctype html><base target="_blank">`, html) // the sandbox opens no windows, so links do nothing
	return nil
}
