package data

import (
	"cmp"
	"fmt"
	"io"
	"mime/multipart"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/records"
	"croft/web/request"
	"croft/web/ui"
)

const (
	rowsPerPage = 50
	// maxImportBytes exceeds the store's own limit, so that the user sees the store's error message.
	maxImportBytes = 1025 * limits.MB
)

func (h *Handlers) listStreams(rc *request.Context) ([]records.Stream, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) ([]records.Stream, error) { return h.Records.ListStreams(tx, rc.Access) })
}

// findStream returns the stream named in the path.
func (h *Handlers) findStream(rc *request.Context) (records.Stream, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) (records.Stream, error) {
		return h.Records.FindStream(tx, rc.Access, rc.Request.PathValue("name"))
	})
}

func (h *Handlers) showStreams(rc *request.Context) error {
	streams, err := h.listStreams(rc)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Data", streamsPage(rc, streams))
}

func (h *Handlers) showStream(rc *request.Context) error {
	stream, err := h.findStream(rc)
	if err != nil {
		return err
	}
	from := rc.GetInt("from")
	rows := h.runQuery(rc, fmt.Sprintf("%s LIMIT %d OFFSET %d", records.BuildSelectAll(stream.Name).SQL, rowsPerPage, from))
	return ui.RenderPage(rc, stream.Name, streamPage(rc, stream, rows, from))
}

func (h *Handlers) importRows(rc *request.Context) error {
	return rc.ReceiveFile(func(file *multipart.Part) error {
		format, err := records.ParseFormat(file.FileName())
		if err != nil {
			return err
		}
		name := cmp.Or(rc.Request.PathValue("name"), strings.TrimSpace(rc.GetValue("stream")))
		result, err := h.Records.Import(rc.Request.Context(), rc.Access, name, format.Name, file, records.ImportOptions{
			Once: rc.GetValue("again") == "", Widen: rc.GetValue("widen") != "", Decimal: rc.GetValue("decimal"), DateOrder: rc.GetValue("date_order"),
		})
		if apierror.GetCode(err) != "" {
			if hint, found := importHints[getImportField(apierror.ToPublic(err))]; found {
				return apierror.ToPublic(err).WithHint("%s", hint)
			}
		}
		return rc.FinishForm(err, rc.BuildStreamPath(name, ""), formatImportNotice(result))
	})
}

// formatImportNotice names the new columns whose type could be unexpected. The stream's page shows every column's type.
func formatImportNotice(result records.Imported) string {
	const maxLength = 300 // the notice must fit in a cookie
	sentences := []string{ui.FormatCount(result.Appended, "row") + " imported"}
	for _, column := range result.NewColumns {
		if column.Reason != "" {
			sentences = append(sentences, "Column "+column.String())
		}
	}
	return ui.Truncate(strings.Join(sentences, ". "), maxLength)
}

// importHints has the hint for each form field that resolves a refused import.
var importHints = map[string]string{
	"again":      "If you do want its rows twice, say so under Import rows.",
	"widen":      "Correct the value in the file, or let the column become text under Import rows.",
	"decimal":    "Choose the decimal separator under Import rows, and choose the file again.",
	"date_order": "Choose the date order under Import rows, and choose the file again.",
}

// getImportField returns the name of the form field that resolves apiErr, or "".
func getImportField(apiErr *apierror.Error) string {
	switch {
	case apiErr == nil:
		return ""
	case apiErr.Code == records.AlreadyImported:
		return "again"
	case apiErr.Code == records.TypeConflict:
		return "widen"
	}
	option, _ := apiErr.Details["option"].(string)
	return option
}

// isImportFieldVisible reports whether the field resolves the current error or has a value. One file can need several fields.
func isImportFieldVisible(rc *request.Context, name string) bool {
	return rc.Error != nil && (getImportField(rc.Error) == name || rc.GetValue(name) != "")
}

func (h *Handlers) exportRows(rc *request.Context) error {
	stream, err := h.findStream(rc)
	if err != nil {
		return err
	}
	format, err := records.ParseFormat(cmp.Or(rc.GetValue("format"), "csv"))
	if err != nil {
		return err
	}
	return rc.SendDownload(stream.Name+"."+format.Name, func(w io.Writer) error {
		return h.Records.Export(rc.Request.Context(), rc.Access, records.BuildSelectAll(stream.Name), format.Name, w)
	})
}

func (h *Handlers) deleteStream(rc *request.Context) error {
	name := rc.Request.PathValue("name")
	if err := rc.CheckConfirmation(name); err != nil {
		return err
	}
	err := h.DB.Update(func(tx *kv.Tx) error {
		deleted, err := h.Records.DeleteStream(tx, rc.Access, name)
		if deleted {
			rc.Access.Record(tx, h.Clock.Now(), "Deleted the stream "+name)
		}
		return err
	})
	return rc.FinishForm(err, rc.BuildPath("/data"), "Stream deleted")
}

func formatColumnNames(stream records.Stream) string {
	var names []string
	for _, column := range stream.Columns {
		names = append(names, column.Name)
	}
	return ui.Truncate(strings.Join(names, ", "), 200)
}

var dataNav = []ui.NavEntry{
	{Label: "Streams", Path: "/data"},
	{Label: "SQL", Path: "/data/sql"},
	{Label: "Documents", Path: "/data/documents"},
	{Label: "Files", Path: "/data/files"},
	{Label: "Outbox", Path: "/data/outbox"},
}
