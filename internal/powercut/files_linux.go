package powercut

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const blockSize = 4096

// A file is a regular file or a directory, with its durable state. Its handle keeps the inode from being reused.
type file struct {
	handle      *os.File
	isDirectory bool
	entries     map[string]*file
	size        int64
	// blocks is keyed by offset, and omits holes.
	blocks map[int64][]byte
	// droppedOffsets are the blocks that a failed sync marked clean without writing them.
	droppedOffsets map[int64]bool
}

type fileTable struct {
	root    *file
	byInode map[uint64]*file
}

// loadFileTable counts all that is under root as durable.
func loadFileTable(root string) (table *fileTable, err error) {
	table = &fileTable{byInode: map[uint64]*file{}}
	if table.root, err = table.open(root); err == nil {
		err = table.syncRecursively(table.root)
	}
	return table, err
}

func (t *fileTable) syncRecursively(f *file) error {
	err := t.sync(f)
	for _, child := range f.entries {
		err = errors.Join(err, t.syncRecursively(child))
	}
	return err
}

func (t *fileTable) open(path string) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	if known := t.byInode[inode]; known != nil {
		return known, handle.Close()
	}
	t.byInode[inode] = &file{handle: handle, isDirectory: info.IsDir(), blocks: map[int64][]byte{}, droppedOffsets: map[int64]bool{}}
	return t.byInode[inode], nil
}

func (t *fileTable) close() {
	for _, f := range t.byInode {
		_ = f.handle.Close() // it was only read
	}
}

// readEntries returns a directory's current entries, without sockets and without those that are removed meanwhile.
func (t *fileTable) readEntries(directory *file) (map[string]*file, error) {
	path := fmt.Sprint("/proc/self/fd/", directory.handle.Fd())
	listed, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries := map[string]*file{}
	for _, entry := range listed {
		if !entry.IsDir() && !entry.Type().IsRegular() {
			continue
		}
		if child, err := t.open(filepath.Join(path, entry.Name())); err == nil {
			entries[entry.Name()] = child
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// readBlocks returns a regular file's current blocks and size.
func (f *file) readBlocks() (blocks map[int64][]byte, size int64, err error) {
	if size, err = f.handle.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, err
	}
	blocks = map[int64][]byte{}
	for offset := int64(0); ; offset += blockSize {
		if offset, err = f.handle.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return blocks, size, nil
		} else if err != nil {
			return nil, 0, err
		}
		blocks[offset] = make([]byte, blockSize)
		if _, err := f.handle.ReadAt(blocks[offset], offset); err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
	}
}

// sync makes a file's content or a directory's entries durable. It does not affect the file's name or the directory's children.
func (t *fileTable) sync(f *file) (err error) {
	if f.isDirectory {
		f.entries, err = t.readEntries(f)
		return err
	}
	blocks, size, err := f.readBlocks()
	if err != nil {
		return err
	}
	for offset := range f.droppedOffsets {
		blocks[offset] = f.blocks[offset]
	}
	f.blocks, f.size = blocks, size
	return nil
}

func (f *file) markDirty(offset, length int64) {
	maps.DeleteFunc(f.droppedOffsets, func(dropped int64, _ bool) bool { return dropped+blockSize > offset && dropped < offset+length })
}

func (f *file) dropDirtyBlocks() error {
	if f.isDirectory {
		return nil
	}
	blocks, _, err := f.readBlocks()
	for offset, block := range blocks {
		if !bytes.Equal(block, f.blocks[offset]) {
			f.droppedOffsets[offset] = true
		}
	}
	return err
}

// writeImage writes the durable state of f to path, with each unsynced change for which survives returns true.
func (t *fileTable) writeImage(f *file, path string, survives func() bool) error {
	if !f.isDirectory {
		return f.writeContentImage(path, survives)
	}
	current, err := t.readEntries(f)
	err = errors.Join(err, os.Mkdir(path, 0o700))
	names := slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(current)), maps.Keys(f.entries))))
	for _, name := range slices.Compact(names) {
		child := f.entries[name]
		if child != current[name] && survives() {
			child = current[name]
		}
		if child != nil {
			err = errors.Join(err, t.writeImage(child, filepath.Join(path, name), survives))
		}
	}
	return err
}

// writeContentImage keeps overwritten blocks independently and appended ones as a prefix, as ext4 and XFS do.
func (f *file) writeContentImage(path string, survives func() bool) error {
	current, currentSize, err := f.readBlocks()
	if err != nil {
		return err
	}
	size, blocks := f.size, maps.Clone(f.blocks)
	if currentSize < size && survives() {
		size = currentSize
	}
	for size < currentSize && survives() {
		size = min(currentSize, (size/blockSize+1)*blockSize)
	}
	for _, offset := range slices.Sorted(maps.Keys(current)) {
		isAppended := size > f.size && offset+blockSize > f.size
		if isAppended && f.droppedOffsets[offset] {
			size = min(size, max(offset, f.size))
		}
		if !f.droppedOffsets[offset] && (isAppended || survives()) {
			blocks[offset] = current[offset]
		}
	}
	image, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	for offset, block := range blocks {
		_, writeErr := image.WriteAt(block, offset)
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, image.Truncate(size), image.Close())
}
