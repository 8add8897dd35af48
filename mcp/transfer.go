package mcp

import (
	"cmp"
	"io"
	"net/http"
	"strconv"

	"croft/internal/apierror"
	"croft/internal/download"
	"croft/internal/httpjson"
	"croft/internal/queryparam"
	"croft/kv"
	"croft/oauth"
	"croft/oauth/account"
	"croft/records"
)

// TransferPath is followed by org/workspace/stream?format=. A POST imports its body, and a GET exports.
// Both take the keys and tokens that MCP takes; a tool call cannot stream.
const TransferPath = "/api/records/"

// MountTransfers serves TransferPath.
func (s *Server) MountTransfers(mux *http.ServeMux) {
	for method, transfer := range map[string]func(http.ResponseWriter, *http.Request, account.Access, records.Format) error{
		http.MethodPost: s.importRows, http.MethodGet: s.exportRows,
	} {
		mux.Handle(method+" "+TransferPath+"{org}/{workspace}/{stream}", s.guardOrigin(s.OAuth.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			access, err := s.Accounts.Open(oauth.IdentityFrom(r.Context()), r.PathValue("org")+"/"+r.PathValue("workspace"))
			var format records.Format
			if err == nil {
				format, err = records.ParseFormat(cmp.Or(r.URL.Query().Get("format"), "csv"))
			}
			if err == nil {
				err = transfer(w, r, access, format)
			}
			if err != nil {
				httpjson.Error(w, getTransferStatus(err), err)
			}
		}))))
	}
}

func getTransferStatus(err error) int {
	switch apierror.GetCode(err) {
	case "", apierror.Internal:
		return http.StatusInternalServerError
	case apierror.NotFound:
		return http.StatusNotFound
	case account.InsufficientScope:
		return http.StatusForbidden
	case apierror.LimitExceeded:
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}

func (s *Server) importRows(w http.ResponseWriter, r *http.Request, access account.Access, format records.Format) error {
	query := r.URL.Query()
	if err := queryparam.Check(query, "format", "widen", "decimal", "date_order"); err != nil {
		return err
	}
	widen, err := strconv.ParseBool(cmp.Or(query.Get("widen"), "false"))
	if err != nil {
		return apierror.Invalid("widen must be true or false, got %.40q", query.Get("widen"))
	}
	options := records.ImportOptions{Widen: widen, Decimal: query.Get("decimal"), DateOrder: query.Get("date_order")}
	appended, err := s.Records.Import(r.Context(), access, r.PathValue("stream"), format.Name, authorizedReader{clientBodyReader{r.Body}, s.OAuth, access}, options)
	if err == nil {
		httpjson.Write(w, http.StatusOK, appended)
	}
	return err
}

func (s *Server) exportRows(w http.ResponseWriter, r *http.Request, access account.Access, format records.Format) error {
	if err := queryparam.Check(r.URL.Query(), "format"); err != nil {
		return err
	}
	stream, err := kv.Read(s.DB, func(tx *kv.Tx) (records.Stream, error) {
		return s.Records.FindStream(tx, access, r.PathValue("stream"))
	})
	if err != nil {
		return err
	}
	return download.Send(w, http.Header{"Content-Type": {format.ContentType}, "Cache-Control": {"no-store"}}, func(body io.Writer) error {
		return s.Records.Export(r.Context(), access, records.BuildSelectAll(stream.Name), format.Name, authorizedWriter{body, s.OAuth, access})
	})
}
