package redact

import "io"

// Reader returns source without the secrets, in constant memory.
func (r Redactor) Reader(source io.Reader) io.Reader {
	if len(r.encodings) == 0 {
		return source
	}
	return &reader{redactor: r, source: source, chunk: make([]byte, 64<<10)}
}

type reader struct {
	redactor       Redactor
	source         io.Reader
	chunk, pending []byte
	err            error
}

// getHoldback returns how many trailing bytes must stay buffered, because they may be the start of a secret.
func (r *reader) getHoldback() int {
	if r.err != nil {
		return 0
	}
	return len(r.redactor.encodings[0])
}

func (r *reader) Read(out []byte) (int, error) {
	for r.err == nil && len(r.pending) <= r.getHoldback() {
		var n int
		n, r.err = r.source.Read(r.chunk)
		r.pending = r.redactor.redactBeforeTail(append(r.pending, r.chunk[:n]...), r.getHoldback())
	}
	n := copy(out, r.pending[:len(r.pending)-r.getHoldback()])
	if r.pending = r.pending[n:]; len(r.pending) == 0 {
		return n, r.err
	}
	return n, nil
}
