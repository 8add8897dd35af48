package backup

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"

	"croft/internal/disk"
)

// ErrDamaged means that an archive is corrupt or incomplete.
var ErrDamaged = errors.New("it is damaged, or is not a Croft backup")

// Unpack durably writes an archive's files under dir, and never overwrites a file. After an error the caller must discard
// them.
func Unpack(from io.Reader, dir string) (manifest Manifest, err error) {
	err = unpack(from, dir, &manifest)
	if _, fromDisk := errors.AsType[*fs.PathError](err); err != nil && !fromDisk {
		err = fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return manifest, err
}

func unpack(from io.Reader, dir string, manifest *Manifest) error {
	decompressor, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	archive := tar.NewReader(decompressor)
	if header, err := archive.Next(); err != nil {
		return err
	} else if header.Name != manifestName {
		return errors.New("it does not start with a manifest")
	}
	if err := json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(manifest); err != nil {
		return err
	}
	dirs := map[string]bool{}
	for {
		header, err := archive.Next()
		if err != nil {
			return err
		}
		if header.Name == endName {
			break
		}
		name, err := filepath.Localize(header.Name)
		if err != nil || header.Typeflag != tar.TypeReg {
			return fmt.Errorf("%.200q is not a file in a data directory", header.Name)
		}
		if err := createFile(filepath.Join(dir, name), archive); err != nil {
			return err
		}
		for name != "." {
			name = filepath.Dir(name)
			dirs[filepath.Join(dir, name)] = true
		}
	}
	if _, err := io.Copy(io.Discard, decompressor); err != nil { // the checksum comes last
		return err
	}
	return disk.SyncDirs(slices.Collect(maps.Keys(dirs))...)
}

func createFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(struct{ io.Writer }{file}, content) // File.ReadFrom would report the archive's errors as disk errors
	return errors.Join(err, file.Sync(), file.Close())
}
