package records

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/records/internal/engine"
)

// Format is a file format for imports and exports.
type Format struct {
	// Name is "csv", "jsonl" or "parquet", and is also the usual extension.
	Name        string
	ContentType string
}

// ParseFormat returns the format with this name, or the format of a file name's extension.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(name[strings.LastIndex(name, ".")+1:]) {
	case engine.CSV, "tsv":
		return Format{engine.CSV, "text/csv; charset=utf-8"}, nil
	case engine.JSONLines, "ndjson":
		return Format{engine.JSONLines, "application/jsonl"}, nil
	case engine.Parquet:
		return Format{engine.Parquet, "application/vnd.apache.parquet"}, nil
	}
	return Format{}, apierror.Invalid("%.80q is not a format for rows: use csv, jsonl or parquet", name)
}

// Export writes all of a query's rows to w, and ignores MaxRows and MaxBytes. If the query fails, it writes nothing.
func (s *Store) Export(ctx context.Context, access account.Access, query Query, format string, w io.Writer) error {
	fileFormat, err := ParseFormat(format)
	if err != nil {
		return err
	}
	dir, err := s.createScratchDirectory(engine.GetExportDirectory(access.Workspace()))
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.resolvePath(dir))
	job := query.buildJob(access)
	job.Format, job.File = fileFormat.Name, path.Join(dir, "rows")
	if _, err := s.runQuery(ctx, access, job); err != nil {
		return err
	}
	file, err := os.Open(s.resolvePath(job.File))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// createScratchDirectory creates a directory in parent, and returns its path relative to the worker's directory.
func (s *Store) createScratchDirectory(parent string) (string, error) {
	dir := path.Join(parent, uuid.NewString())
	return dir, os.MkdirAll(s.resolvePath(dir), 0o700)
}

// removeAbandonedFiles deletes the files of imports and exports that a crash interrupted. It keeps the spools of a
// workspace with pending entries, since the journal may refer to them.
func (s *Store) removeAbandonedFiles() error {
	spools, err := fs.Glob(os.DirFS(s.dir), "*/"+spoolPrefix+"*")
	for _, spool := range spools {
		if id, invalid := uuid.Parse(path.Dir(spool)); invalid == nil && !s.pendingWorkspaces[id] {
			err = errors.Join(err, os.Remove(s.resolvePath(spool)))
		}
	}
	return errors.Join(err, os.RemoveAll(s.resolvePath(engine.ScratchDirectory)))
}
