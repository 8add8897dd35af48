package worker

import (
	"bufio"
	"encoding/binary"
	"io"
)

type frameKind byte

const (
	frameCall         frameKind = iota // a request, or its reply
	frameNotification                  // a request that has no reply
	frameProgress                      // sent by the worker to restart its time limit
)

// A frame is one message on a pipe: a kind, an id that pairs a reply with its request, and a length-prefixed body.
type frame struct {
	kind frameKind
	id   uint64
	body []byte
}

const headerSize = 1 + 8 + 4

func (f frame) writeTo(w *bufio.Writer) error {
	header := append(w.AvailableBuffer(), byte(f.kind))
	header = binary.BigEndian.AppendUint64(header, f.id)
	header = binary.BigEndian.AppendUint32(header, uint32(len(f.body)))
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := w.Write(f.body)
	return err
}

func readFrame(r *bufio.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{
		kind: frameKind(header[0]),
		id:   binary.BigEndian.Uint64(header[1:]),
		body: make([]byte, binary.BigEndian.Uint32(header[9:])),
	}
	_, err := io.ReadFull(r, f.body)
	return f, err
}

const pipeBuffer = 64 << 10
