// Package backup owns the format of a backup: a tar archive with a manifest followed by files of the data directory,
// compressed with zstd, whose checksum covers all of it. The caller ensures that the files are consistent.
package backup

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	manifestName = "croft-backup.json"
	// endName is the last entry, so that an aborted archive can be distinguished from a complete one.
	endName = "croft-backup.end"
)

// Manifest says where a backup came from.
type Manifest struct {
	Version string    `json:"version"`
	TakenAt time.Time `json:"taken_at"`
	WithKey bool      `json:"with_key"`
}

// Writer writes one archive, which is complete only after Finish.
type Writer struct {
	dir        string
	takenAt    time.Time
	compressor *zstd.Encoder
	tar        *tar.Writer
}

// NewWriter starts an archive of files under dir.
func NewWriter(to io.Writer, dir string, manifest Manifest) (*Writer, error) {
	// With one goroutine it leaves the other cores to the server, and writes nothing after a call has returned.
	compressor, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	w := &Writer{dir: dir, takenAt: manifest.TakenAt, compressor: compressor, tar: tar.NewWriter(compressor)}
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	return w, w.AddBytes(manifestName, encoded)
}

// Add adds content of a known size, under a name with forward slashes.
func (w *Writer) Add(name string, size int64, content io.WriterTo) error {
	err := w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: w.takenAt})
	if err == nil {
		_, err = content.WriteTo(w.tar)
	}
	return err
}

// AddBytes is Add for content in memory.
func (w *Writer) AddBytes(name string, content []byte) error {
	return w.Add(name, int64(len(content)), bytes.NewReader(content))
}

// AddFile adds a file under the directory, which nothing may be writing to.
func (w *Writer) AddFile(path string) error {
	name, err := filepath.Rel(w.dir, path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if err := w.Add(filepath.ToSlash(name), before.Size(), file); err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	after, err := file.Stat()
	if err == nil && !after.ModTime().Equal(before.ModTime()) {
		err = fmt.Errorf("%s changed while it was being copied; try again", path)
	}
	return err
}

// Finish ends the archive.
func (w *Writer) Finish() error {
	if err := w.AddBytes(endName, nil); err != nil {
		return err
	}
	if err := w.tar.Close(); err != nil {
		return err
	}
	return w.compressor.Close()
}
