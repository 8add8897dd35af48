package mcp_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/limits"
)

func computeHash(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestFilePut(t *testing.T) {
	s := apptest.New(t)
	for content, args := range map[string]apptest.Args{
		"é,1\r\n": {"text": "é,1\r\n", "upload": false}, "": {"text": ""},
		"\xff\x00": {"base64": "/wA="}, "\xfe\x00": {"base64": "/gA"}, "wrapped": {"base64": "d3Jh\ncHBlZA==\n"},
	} {
		args["name"] = "a.csv"
		stored := s.Call("file_put", args)
		assert.Equal(t, computeHash(content), stored.Get("hash").Str)
		assert.EqualValues(t, len(content), stored.Get("size").Int())
	}
	for _, args := range []apptest.Args{
		{"name": "a"}, {"name": "a", "text": "x", "upload": true}, {"name": "a", "base64": "data:text/plain;base64,eA=="},
		{"name": "../a", "upload": true}, {"name": "a", "upload": true, "content_type": "csv"},
	} {
		s.RequireError(apierror.InvalidArgument, "file_put", args)
	}
}

func requestUploadURL(s *apptest.Server) string {
	return s.Call("file_put", apptest.Args{"name": "in/a.bin", "upload": true, "content_type": "text/csv"}).Get("upload_url").Str
}

func TestAnUploadURLWorksOnce(t *testing.T) {
	s := apptest.New(t)
	address := requestUploadURL(s)
	s.Restart(0)
	assert.HTTPStatusCode(t, s.Handler.ServeHTTP, http.MethodGet, address, nil, http.StatusMethodNotAllowed)
	statuses := make([]int, 4)
	var senders sync.WaitGroup
	for i := range statuses {
		senders.Go(func() {
			statuses[i], _ = apptest.Post(t, address, "a=1&b", "Content-Type", "application/x-www-form-urlencoded")
		})
	}
	senders.Wait()
	assert.ElementsMatch(t, []int{200, 404, 404, 404}, statuses)
	s.Write("flow", "", `return [(await ctx.files.get("in/a.bin"))!.content_type, await ctx.files.text("in/a.bin")];`)
	assert.JSONEq(t, `["text/csv","a=1&b"]`, s.WaitForStatus(s.Run("flow", nil), "completed").Get("output").Raw)

	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("note", "not the file"))
	part, _ := form.CreateFormFile("file", "local.bin")
	_, _ = io.WriteString(part, "from a form")
	require.NoError(t, form.Close())
	_, stored := apptest.Post(t, requestUploadURL(s), body.String(), "Content-Type", form.FormDataContentType())
	assert.Equal(t, computeHash("from a form"), stored.Get("hash").Str)

	address = requestUploadURL(s)
	s.Clock.Advance(file.UploadTokenTTL)
	status, reply := apptest.Post(t, address, "late")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, reply.Get("error.message").Str, "expired")
}

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestARefusedUploadCanBeTriedAgain(t *testing.T) {
	s := apptest.New(t)
	address := requestUploadURL(s)
	put := func(length int64, body io.Reader) (int, gjson.Result) {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPut, address, body), httptest.NewRecorder()
		request.ContentLength = length
		s.Handler.ServeHTTP(reply, request)
		return reply.Code, gjson.Parse(reply.Body.String())
	}
	broken := iotest.ErrReader(io.ErrUnexpectedEOF)
	status, _ := put(limits.File+1, broken)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status, "the body is not read")
	status, _ = put(-1, zeroReader{})
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	status, _ = put(10, io.MultiReader(strings.NewReader("half"), broken))
	assert.Equal(t, http.StatusBadRequest, status)
	_, stored := put(limits.File, io.LimitReader(zeroReader{}, limits.File))
	assert.EqualValues(t, limits.File, stored.Get("size").Int())
}

func TestTheProvidersResourceFitsAModelsContext(t *testing.T) {
	const tokens, bytesPerToken = 20_000, 3
	text, _ := apptest.New(t).TryRead("croft://providers")
	assert.Contains(t, text, "create_refund")
	assert.Less(t, len(text), tokens*bytesPerToken)
	t.Log(len(text))
}
