// Package download streams an HTTP response whose generation can fail partway.
package download

import (
	"io"
	"maps"
	"net/http"
)

// Send responds with header and the output of write. If write fails before its first byte, Send returns the error and has
// not used w. If it fails later, Send aborts the connection, so that the client does not accept a partial file.
func Send(w http.ResponseWriter, header http.Header, write func(io.Writer) error) error {
	file := &body{w: w, header: header}
	err := write(file)
	if err == nil {
		_, err = file.Write(nil) // an empty file needs its headers too
	}
	if err != nil && file.started {
		panic(http.ErrAbortHandler)
	}
	return err
}

type body struct {
	w       http.ResponseWriter
	header  http.Header
	started bool
}

func (b *body) Write(p []byte) (int, error) {
	if !b.started {
		b.started = true
		maps.Copy(b.w.Header(), b.header)
	}
	return b.w.Write(p)
}
