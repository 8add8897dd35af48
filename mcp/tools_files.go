package mcp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/limits"
	"croft/oauth/account"
)

// UploadPath is the path prefix of an upload_url, followed by its token.
const UploadPath = "/uploads/"

var fileTools = []*tool{{
	name: "file_put", title: "Save a file", requiredScope: account.DataWrite, hints: destructive,
	description: `Saves a file of up to 100 MB, replacing any of that name. Give exactly one of text, base64 and upload. ` +
		`Workflows get its handle with ctx.files.get(name), and can attach or upload it.`,
	arguments: []argument{
		newRequiredArgument("name", stringType, `The file's name, such as "reports/march.csv".`),
		newOptionalArgument("text", stringType, "The content, stored as UTF-8."),
		newOptionalArgument("base64", stringType, "The content, for bytes that are not text."),
		newOptionalArgument("upload", booleanType, "True gives an upload_url that takes the content once, within 15 minutes: curl -T FILE URL. Best for a file on disk."),
		newOptionalArgument("content_type", stringType, "By default the name's extension decides."),
	},
	run: putFile,
}}

func putFile(s *Server, c *toolCall) (any, error) {
	name, contentType := c.getString("name"), c.getString("content_type")
	given := slices.DeleteFunc([]bool{c.hasArgument("text"), c.hasArgument("base64"), c.getBool("upload")}, func(is bool) bool { return !is })
	switch {
	case len(given) != 1:
		return nil, apierror.Invalid("file_put needs exactly one of text, base64 and upload: true")
	case c.hasArgument("text"):
		return s.Files.Put(c.access, name, contentType, strings.NewReader(c.getString("text")))
	case c.hasArgument("base64"):
		content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(c.getString("base64"), "=\r\n"))
		if err != nil {
			return nil, apierror.Invalid("base64 cannot be read: %v", err).WithHint("Use the standard alphabet, with no data: prefix, or pass text as text.")
		}
		return s.Files.Put(c.access, name, contentType, bytes.NewReader(content))
	}
	token, expires, err := s.Files.CreateUploadToken(c.access, name, contentType)
	return map[string]any{"upload_url": s.BaseURL + UploadPath + token, "expires_at": expires}, err
}

// ServeUpload answers an upload_url. Mount it at UploadPath + "{token}".
func (s *Server) ServeUpload(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPut && r.Method != http.MethodPost {
		w.Header().Set("Allow", "PUT, POST")
		httpjson.Error(w, http.StatusMethodNotAllowed, apierror.Invalid("an upload URL takes the file as the body of a PUT or POST"))
		return
	}
	handle, err := s.Files.Upload(r.PathValue("token"), s.OAuth.Reauthorize, func() (io.Reader, error) { return openUploadedFile(w, r) })
	switch apierror.GetCode(err) {
	case apierror.NotFound:
		httpjson.Error(w, http.StatusNotFound, err)
	case apierror.LimitExceeded:
		httpjson.Error(w, http.StatusRequestEntityTooLarge, err)
	case apierror.InvalidArgument:
		httpjson.Error(w, http.StatusBadRequest, err)
	default:
		if err != nil {
			httpjson.Error(w, http.StatusInternalServerError, err)
			return
		}
		httpjson.Write(w, http.StatusOK, handle)
	}
}

// openUploadedFile returns the request's body or, for a multipart form as curl -F sends, its first file.
func openUploadedFile(w http.ResponseWriter, r *http.Request) (io.Reader, error) {
	isForm, maxBytes := strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data"), int64(limits.File)
	if isForm {
		maxBytes += limits.MB // for the multipart framing
		r.Body = http.MaxBytesReader(w, r.Body, maxBytes)
	}
	if r.ContentLength > maxBytes {
		return nil, apierror.Limit("the file exceeds the limit of %d MB", limits.File/limits.MB)
	}
	if !isForm {
		return clientBodyReader{r.Body}, nil
	}
	form, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = form.NextRawPart(); err == nil && part.FileName() != "" {
			return clientBodyReader{part}, nil
		}
	}
	return nil, apierror.Invalid("the form holds no file: %v", err).WithHint("Send the file itself as the body: curl -T FILE URL.")
}

// clientBodyReader converts read errors to invalid_argument, which distinguishes a client's failure from the disk's.
type clientBodyReader struct{ io.Reader }

func (b clientBodyReader) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = apierror.Invalid("the upload was interrupted, so nothing was stored: %v", err)
	}
	return n, err
}
