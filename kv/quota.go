package kv

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"github.com/shirou/gopsutil/v4/disk"

	"croft/internal/apierror"
)

// ErrQuotaExceeded is joined to the limit_exceeded error of a write that exceeds a workspace's disk quota.
var ErrQuotaExceeded = errors.New("the disk quota is exceeded")

// Quota bounds the disk space that workspaces use.
type Quota struct {
	// WorkspaceBytes is each workspace's limit. If zero, a workspace may use at most 75% of the sum of its own
	// size and the available space, so that large workspaces converge on equal shares.
	WorkspaceBytes int64
	// ReserveBytes is the free space that only open runs, deletions and account changes may use. If zero, it is
	// defaultReserveBytes, or a tenth of a smaller file system.
	ReserveBytes int64
	// Directories each hold one subdirectory for each workspace, named by its id.
	Directories []string
	// ReadFreeBytes returns how much of a workspace's files is free for reuse, and so does not count towards its size.
	ReadFreeBytes func(workspace uuid.UUID) int64
}

const (
	defaultReserveBytes = 256 << 20
	// maxQuotaOverrunBytes is how much a workspace's open runs may add once its other writes are refused.
	maxQuotaOverrunBytes = defaultReserveBytes / 4
)

type diskSample struct {
	*disk.UsageStat
	takenAt time.Time
}

type quotaMeter struct {
	Quota
	diskSample atomic.Pointer[diskSample]
	mu         sync.Mutex
	workspaces map[uuid.UUID]*workspaceUsage
}

// workspaceUsage is guarded by the meter's mu.
type workspaceUsage struct {
	// fileBytes is the size of the workspace's directories at the last measurement, plus what has been streamed since.
	fileBytes       int64
	nextMeasurement time.Time
	isMeasuring     bool
	// overrunStart is the workspace's size when it was first found without space, or zero.
	overrunStart int64
	overrunError error
}

// SetQuota enables the checks of disk space. Call it before the database is used.
func (db *DB) SetQuota(quota Quota) {
	db.quota = &quotaMeter{Quota: quota, workspaces: map[uuid.UUID]*workspaceUsage{}}
}

// getUsage requires the caller to hold q.mu.
func (q *quotaMeter) getUsage(workspace uuid.UUID) *workspaceUsage {
	if q.workspaces[workspace] == nil {
		q.workspaces[workspace] = &workspaceUsage{}
	}
	return q.workspaces[workspace]
}

// measureDirectories updates a workspace's fileBytes. It schedules the next measurement so that measuring takes at most 5%
// of the time.
func (q *quotaMeter) measureDirectories(workspace uuid.UUID) {
	start, fileBytes := time.Now(), -q.ReadFreeBytes(workspace)
	for _, directory := range q.Directories {
		// What cannot be read has been removed, or has not been created yet.
		_ = filepath.WalkDir(filepath.Join(directory, workspace.String()), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					fileBytes += info.Size()
				}
			}
			return nil
		})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	usage := q.getUsage(workspace)
	usage.fileBytes, usage.isMeasuring, usage.nextMeasurement = max(fileBytes, 0), false, time.Now().Add(max(time.Second, 20*time.Since(start)))
}

// GetAvailableBytes returns the free space of the file system above the reserve, which is negative while the reserve is in use.
func (db *DB) GetAvailableBytes() (availableBytes, reserveBytes int64, err error) {
	const maxSampleAge = 20 * time.Millisecond
	usage := db.quota.diskSample.Load()
	if usage == nil || time.Since(usage.takenAt) > maxSampleAge {
		stats, err := disk.Usage(filepath.Dir(db.path))
		if err != nil {
			return 0, 0, fmt.Errorf("read the free disk space: %w", err)
		}
		usage = &diskSample{UsageStat: stats, takenAt: time.Now()}
		db.quota.diskSample.Store(usage)
	}
	if reserveBytes = db.quota.ReserveBytes; reserveBytes == 0 {
		reserveBytes = min(defaultReserveBytes, int64(usage.Total/10))
	}
	return int64(usage.Free) - reserveBytes, reserveBytes, nil
}

// checkSpace returns an error if workspace may store no more, and updates its overrun. reusableBytes counts as available.
func (tx *Tx) checkSpace(workspace uuid.UUID, reusableBytes int64) error {
	q := tx.db.quota
	if q == nil {
		return nil
	}
	availableBytes, reserveBytes, err := tx.db.GetAvailableBytes()
	if err != nil {
		return err
	}
	availableBytes += reusableBytes
	usedBytes := tx.GetWorkspaceSize(workspace)
	q.mu.Lock()
	defer q.mu.Unlock()
	usage := q.getUsage(workspace)
	if !usage.isMeasuring && time.Now().After(usage.nextMeasurement) {
		usage.isMeasuring = true
		go q.measureDirectories(workspace)
	}
	usedBytes += usage.fileBytes
	quotaBytes := q.WorkspaceBytes
	if quotaBytes == 0 {
		quotaBytes = (usedBytes + availableBytes) / 4 * 3
	}
	switch {
	case availableBytes <= 0:
		reason := fmt.Sprintf("%v, except the reserve of %s for open runs and deletions", syscall.ENOSPC, humanize.IBytes(uint64(reserveBytes)))
		err = apierror.WrapWriteError(errors.New(reason), reason)
	case usedBytes > quotaBytes:
		err = errors.Join(ErrQuotaExceeded, apierror.Limit("the workspace uses %s, and its disk quota is %s", humanize.IBytes(uint64(usedBytes)), humanize.IBytes(uint64(quotaBytes))).
			WithHint("Delete documents, files or streams, or ask the server's operator for more disk space, a larger --workspace-quota or a shorter --retain."))
	}
	if usage.overrunError = nil; err == nil || usage.nextMeasurement.IsZero() {
		usage.overrunStart = 0
	} else if usage.overrunStart == 0 || usedBytes < usage.overrunStart {
		usage.overrunStart = usedBytes
	} else if usedBytes-usage.overrunStart > maxQuotaOverrunBytes {
		usage.overrunError = err
	}
	return err
}

func (tx *Tx) checkRowSpace(workspace uuid.UUID) error {
	return tx.checkSpace(workspace, getFreeBytes(tx.bolt))
}

// RequireSpace ends the transaction's function with an error if workspace is past its quota or the disk is down to
// its reserve, unless UseReserve was called. Call it before storing what a caller has sent, and not for a deletion.
func (tx *Tx) RequireSpace(workspace uuid.UUID) {
	if !tx.usesReserve {
		abortOnError(tx.checkRowSpace(workspace))
	}
}

// UseReserve exempts the rest of this write from RequireSpace. It is for the commits of an open run, which must obey CheckQuotaOverrun.
func (tx *Tx) UseReserve(workspace uuid.UUID) {
	tx.usesReserve = true
	_ = tx.checkRowSpace(workspace) // this only updates the overrun, which CheckQuotaOverrun reports
}

// CheckSpace returns the error of RequireSpace, for a caller with no transaction.
func (db *DB) CheckSpace(workspace uuid.UUID) error {
	return db.View(func(tx *Tx) error { return tx.checkRowSpace(workspace) })
}

// CheckQuotaOverrun returns an error if, at the last check, workspace was without space and had since grown by more than maxQuotaOverrunBytes.
func (db *DB) CheckQuotaOverrun(workspace uuid.UUID) error {
	if db.quota == nil {
		return nil
	}
	db.quota.mu.Lock()
	defer db.quota.mu.Unlock()
	return db.quota.getUsage(workspace).overrunError
}

// MeterReader charges workspace for content, which is to be written to one of its directories, and
// fails a read once there is no space. If usesReserve is set, only the overrun limit applies.
func (db *DB) MeterReader(workspace uuid.UUID, content io.Reader, usesReserve bool) io.Reader {
	if db.quota == nil {
		return content
	}
	return &meteredReader{content: content, db: db, workspace: workspace, usesReserve: usesReserve}
}

type meteredReader struct {
	content                    io.Reader
	db                         *DB
	workspace                  uuid.UUID
	usesReserve                bool
	readBytes, nextCheckOffset int64
}

func (r *meteredReader) Read(buffer []byte) (int, error) {
	const bytesPerCheck = 1 << 20
	if r.readBytes >= r.nextCheckOffset {
		err := r.db.View(func(tx *Tx) error { return tx.checkSpace(r.workspace, 0) })
		if r.usesReserve {
			err = r.db.CheckQuotaOverrun(r.workspace)
		}
		if err != nil {
			return 0, err
		}
		r.nextCheckOffset = r.readBytes + bytesPerCheck
	}
	count, err := r.content.Read(buffer)
	r.readBytes += int64(count)
	r.db.quota.mu.Lock()
	defer r.db.quota.mu.Unlock()
	r.db.quota.getUsage(r.workspace).fileBytes += int64(count)
	return count, err
}
