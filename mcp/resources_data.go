package mcp

import (
	"io"
	"unicode/utf8"

	"croft/assets/document"
	"croft/assets/file"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
)

var documentList = resource{
	path: workspacePattern + "/data", query: "prefix,cursor", name: "documents", description: "The documents, by name", requiredScope: account.DataRead,
	read: withTransaction(func(_ *Server, tx *kv.Tx, r *readRequest) (any, error) {
		type entry struct {
			Name string `json:"name"`
			Size int64  `json:"size"`
		}
		documents, err := document.List(tx, r.access, r.query.Get("prefix"), r.query.Get("cursor"), pageSize)
		entries := []entry{}
		for _, stored := range documents {
			entries = append(entries, entry{stored.Name, stored.Size})
		}
		return buildListPage(r, "documents", entries, pageSize, func(e entry) string { return e.Name }), err
	}),
}

var streamList = resource{
	path: workspacePattern + "/records", query: "cursor", name: "streams", description: "The streams, by name", requiredScope: account.DataRead,
	read: withTransaction(func(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
		type entry struct {
			Name  string `json:"name"`
			Count int64  `json:"count"`
		}
		streams, err := s.Records.ListStreams(tx, r.access)
		entries := []entry{}
		for _, stream := range streams {
			if stream.Name > r.query.Get("cursor") && len(entries) < pageSize {
				entries = append(entries, entry{stream.Name, stream.Count})
			}
		}
		return buildListPage(r, "streams", entries, pageSize, func(e entry) string { return e.Name }), err
	}),
}

var fileList = resource{
	path: workspacePattern + "/files", query: "prefix,cursor", name: "files", description: "The files, by name", requiredScope: account.DataRead,
	read: withTransaction(func(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
		files, err := s.Files.List(tx, r.access, r.query.Get("prefix"), r.query.Get("cursor"), pageSize)
		return buildListPage(r, "files", append([]file.Handle{}, files...), pageSize, func(f file.Handle) string { return f.Name }), err
	}),
}

var dataResources = []resource{
	documentList, streamList, fileList,
	{
		path: workspacePattern + "/data/{+name}", takesOffset: true, name: "document", description: "A document's value and hash", requiredScope: account.DataRead,
		read: withTransaction(func(_ *Server, tx *kv.Tx, r *readRequest) (any, error) {
			stored, err := document.Get(tx, r.access, r.path["name"])
			if err == nil && r.query.Has("offset") {
				return r.paginateText(jsonType, stored.Value)
			}
			stored.Value = truncateValue(r.caller, stored.Value, maxResultBytes, r.uri)
			return stored, err
		}),
	},
	{
		path: workspacePattern + "/records/{stream}", name: "stream", description: "A stream's columns, count and a sample", requiredScope: account.DataRead,
		read: func(s *Server, r *readRequest) (any, error) {
			return s.Records.DescribeStream(r.ctx, r.access, r.path["stream"])
		},
	},
	{
		path: workspacePattern + "/files/{+name}", takesOffset: true, name: "file", description: "A file's content", requiredScope: account.DataRead,
		mimeType: "application/octet-stream", read: (*Server).readFile,
	},
	{
		path: workspacePattern + "/outbox", query: "cursor", name: "outbox", requiredScope: account.RunsRead,
		description: "The mail that was kept because the server has no mailer, newest first",
		read: func(s *Server, r *readRequest) (any, error) {
			const size = 20
			mails, err := s.Connectors.ListOutbox(r.access, r.query.Get("cursor"), size)
			for i, mail := range mails {
				mails[i].Text, mails[i].HTML = r.truncateText(mail.Text, maxResultBytes/size/2), r.truncateText(mail.HTML, maxResultBytes/size/2)
			}
			return buildListPage(r, "mails", append([]connector.OutboxMail{}, mails...), size, func(m connector.OutboxMail) string { return m.ID.String() }), err
		},
	},
}

func (r *readRequest) truncateText(text string, size int) string {
	part := sliceText(maskCapabilities(r.caller, []byte(text)), 0, size, "")
	if part.Truncated {
		return part.Text + "…"
	}
	return part.Text
}

// readFile reads only the part that it returns, since a file can be 100 MB.
func (s *Server) readFile(r *readRequest) (any, error) {
	handle, err := kv.Read(s.DB, func(tx *kv.Tx) (file.Handle, error) { return s.Files.Get(tx, r.access, r.path["name"]) })
	if err != nil {
		return nil, err
	}
	offset, err := r.getInt("offset")
	if err != nil {
		return nil, err
	}
	reader, err := s.Files.Open(r.access, handle)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// The margins let a hook's URL be masked when it spans the boundary of a chunk.
	const size, margin = maxResultBytes * 3 / 4, 256
	from := max(offset-margin, 0)
	window, err := io.ReadAll(io.NewSectionReader(reader, int64(from), size+2*margin))
	part := sliceText(maskCapabilities(r.caller, window), offset-from, size, "")
	content, end := []byte(part.Text), offset+len(part.Text)
	switch isText := utf8.Valid(content); {
	case offset > 0 || int64(end) < handle.Size:
		reply := map[string]any{"truncated": int64(end) < handle.Size, "size": handle.Size, "content_type": handle.ContentType}
		if int64(end) < handle.Size {
			reply["rest"] = buildRestURI(r.uri, end)
		}
		if isText {
			reply["text"] = part.Text
		} else {
			reply["base64"] = content
		}
		return reply, err
	case isText:
		return Content{MIMEType: handle.ContentType, Text: part.Text}, err
	}
	return Content{MIMEType: handle.ContentType, Blob: content}, err
}
