package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"path"
	"slices"

	"golang.org/x/net/http/httpguts"

	"croft/assets/file"
)

// multipartBody is a multipart/form-data body. Its files are read from disk as it is sent.
type multipartBody struct {
	contentType string
	size        int64
	// segments[i] precedes the content of files[i], and the last segment ends the body.
	segments [][]byte
	files    []file.Handle
}

// parseFileHandles returns the handles if value is a file handle or a non-empty array of them, and otherwise nil.
func parseFileHandles(value json.RawMessage) []file.Handle {
	elements := []json.RawMessage{value}
	if value[0] == '[' {
		elements = ParseArray(value)
	}
	var handles []file.Handle
	for _, element := range elements {
		var handle file.Handle
		fields := ParseObject(element)
		if !fields.Has("name") || !fields.Has("hash") || !fields.Has("size") || !fields.Has("content_type") || json.Unmarshal(element, &handle) != nil {
			return nil
		}
		handles = append(handles, handle)
	}
	return handles
}

// setFormBody encodes form as multipart/form-data if it contains a file handle, and otherwise as a URL-encoded form.
func (c *Call) setFormBody(request *Request, form Args) (err error) {
	files := map[string][]file.Handle{}
	fields := form.flattenForm(func(name string, value json.RawMessage) bool {
		handles := parseFileHandles(value)
		if handles != nil {
			files[name] = handles
		}
		return handles != nil
	})
	if len(files) == 0 {
		request.Form = fields
		return nil
	}
	// The boundary is the same for every attempt, because a provider may compare the bodies sent under one idempotency key.
	request.multipart, err = newMultipartBody(c.GetWriteID(), fields, files)
	return err
}

// newMultipartBody writes fields before files, which S3 and streaming parsers require.
func newMultipartBody(boundary string, fields url.Values, files map[string][]file.Handle) (*multipartBody, error) {
	var buffer bytes.Buffer
	writer := multipart.NewWriter(&buffer)
	if err := writer.SetBoundary(boundary); err != nil {
		return nil, err
	}
	body := &multipartBody{contentType: writer.FormDataContentType()}
	endSegment := func() {
		body.segments, body.size = append(body.segments, bytes.Clone(buffer.Bytes())), body.size+int64(buffer.Len())
		buffer.Reset()
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := writer.WriteField(name, fields.Get(name)); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, file := range files[name] {
			if !httpguts.ValidHeaderFieldValue(file.ContentType) {
				return nil, NewFieldError("form", "field %.80q has a file whose content_type %.80q is not a media type", name, file.ContentType)
			}
			if _, err := writer.CreatePart(textproto.MIMEHeader{
				"Content-Disposition": {multipart.FileContentDisposition(name, path.Base(file.Name))},
				"Content-Type":        {cmp.Or(file.ContentType, "application/octet-stream")},
			}); err != nil {
				return nil, err
			}
			endSegment()
			body.files, body.size = append(body.files, file), body.size+file.Size
		}
	}
	err := writer.Close()
	endSegment()
	return body, err
}

// multipartReader reads a multipartBody, and closes its files.
type multipartReader struct {
	io.Reader
	files []io.Closer
}

func (r *multipartReader) Close() (err error) {
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// openMultipartBody opens every file first, so that a missing file fails the call before a request is sent.
func (c *Call) openMultipartBody(body *multipartBody) (io.ReadCloser, error) {
	reader := &multipartReader{}
	parts := []io.Reader{bytes.NewReader(body.segments[0])}
	for i, handle := range body.files {
		file, err := c.OpenFile(handle)
		if err != nil {
			_ = reader.Close()
			return nil, err
		}
		reader.files, parts = append(reader.files, file), append(parts, file, bytes.NewReader(body.segments[i+1]))
	}
	reader.Reader = io.MultiReader(parts...)
	return reader, nil
}
