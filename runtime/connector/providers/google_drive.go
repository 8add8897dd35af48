package providers

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode"

	"croft/runtime/connector/provider"
)

const (
	driveFiles  = "/drive/v3/files"
	driveFields = "id,name,mimeType,size,modifiedTime,parents,webViewLink"
	// nativeDocument is the MIME type prefix of Google documents, which have no binary content and must be exported.
	nativeDocument = "application/vnd.google-apps."
)

var driveMethods = []*provider.Method{
	newListMethod("drive_list", "Lists files; by default those not in the trash", func(c *call) (any, error) {
		query := c.Args.WithDefault("q", "trashed = false").With("fields", "nextPageToken,files("+driveFields+")")
		return newGooglePaging("files").Get(c, driveFiles, query.With("supportsAllDrives", true).With("includeItemsFromAllDrives", true))
	}, optional("q", text), optional("orderBy", text), optional("pageSize", integer)),
	{
		Name: "drive_download", Doc: "Gives a file's content as a handle", Safety: provider.Read, Returns: "FileHandle", Do: downloadDriveFile,
		Args: fields{required("fileId", text), optional("mimeType", text).WithDoc("What to export a Google document as; by default PDF, or Excel for a sheet")},
	},
	{
		Name: "drive_upload", Doc: "Makes a file", Safety: provider.Verifiable, Do: uploadDriveFile,
		Args:      fields{required("file", file), optional("name", text), optional("parents", list(text)), optional("description", text)},
		OnUnknown: "Looked up by an id that is recorded first, and if it is not there, made under the same id",
		Lookup: newLookupByID(func(c *call) (any, error) {
			if c.Attempt.Note == "" { // no id was recorded, so nothing was sent
				return uploadDriveFile(c)
			}
			return getDriveFile(c, c.Attempt.Note)
		}, uploadDriveFile),
	},
}

func getDriveFile(c *call, id string) (args, error) {
	return c.CallEndpoint(get, driveFiles+"/{fileId}", args{}.With("fileId", id).With("fields", driveFields).With("supportsAllDrives", true), "id")
}

func downloadDriveFile(c *call) (any, error) {
	described, err := getDriveFile(c, c.Args.String("fileId"))
	if err != nil {
		return nil, err
	}
	request := provider.Request{Path: driveFiles + "/" + url.PathEscape(described.String("id")), Download: sanitizeFileName(described.String("name"))}
	request.Query = url.Values{"alt": {"media"}, "supportsAllDrives": {"true"}}
	if kind, native := strings.CutPrefix(described.String("mimeType"), nativeDocument); native {
		export, extension := "application/pdf", ".pdf"
		if c.Args.Has("mimeType") {
			export, extension = c.Args.String("mimeType"), ""
		} else if kind == "spreadsheet" {
			export, extension = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx"
		}
		request.Path, request.Query, request.Download = request.Path+"/export", url.Values{"mimeType": {export}}, request.Download+extension
	}
	response, err := c.Send(request)
	if err != nil {
		return nil, err
	}
	return response.File, nil
}

// sanitizeFileName converts an untrusted name to a valid workspace file name.
func sanitizeFileName(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name))
	for len(string(runes)) > 180 { // keep the end, which has the extension
		runes = runes[len(runes)/8+1:]
	}
	return cmp.Or(strings.Trim(string(runes), ". "), "download")
}

func uploadDriveFile(c *call) (any, error) {
	id, handle := c.Attempt.Note, c.Args.Files("file")[0]
	if id == "" {
		generated, err := c.CallEndpoint(get, driveFiles+"/generateIds", args{}.With("count", 1), "ids")
		if err != nil {
			return nil, err
		}
		id = strings.Join(generated.Strings("ids"), "")
		if err := c.Attempt.SaveNote(id); err != nil {
			return nil, err
		}
	}
	handle.ContentType = strings.Join(strings.Fields(cmp.Or(handle.ContentType, "application/octet-stream")), " ")
	// Drive accepts files over 5 MB only through an upload session, which creates the file after the last byte.
	session, err := c.Send(provider.Request{
		Method: post, Path: "/upload" + driveFiles, SafeToRepeat: true,
		Query:  url.Values{"uploadType": {"resumable"}, "fields": {driveFields}, "supportsAllDrives": {"true"}},
		Header: http.Header{"X-Upload-Content-Type": {handle.ContentType}},
		JSON:   c.Args.Without("file").WithDefault("name", path.Base(handle.Name)).With("id", id),
	})
	if err != nil {
		return nil, err
	}
	address := session.Header.Get("Location")
	if address == "" {
		return nil, c.NewMalformedError(session)
	}
	return c.FetchObject(provider.Request{Method: put, Path: address, File: &handle}, "id")
}
