package records

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/records/internal/csvtable"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

const (
	maxImportBytes = 1024 * limits.MB
	importTimeout  = 10 * time.Minute
	spoolPrefix    = "import-"
)

// AlreadyImported is the code of the error for a file that ImportOptions.Once refuses.
const AlreadyImported = "already_imported"

// ImportOptions change how Import reads a file. The zero value is the default.
type ImportOptions struct {
	// Widen is as in a Batch.
	Widen bool
	// Once refuses a file that an import with Once has added to this stream before.
	Once bool
	// Decimal ("point" or "comma") and DateOrder ("dmy" or "mdy") resolve a CSV's ambiguous numbers and dates.
	// The error for such a value has "decimal" or "date_order" in Details, as option.
	Decimal, DateOrder string
}

// Import appends a file's rows to a stream: all of them, durably, or none.
func (s *Store) Import(ctx context.Context, access account.Access, stream, format string, content io.Reader, options ImportOptions) (Imported, error) {
	if err := access.Require(account.DataWrite); err != nil {
		return Imported{}, err
	}
	job, err := s.planConversion(access, stream, format, options)
	if err != nil {
		return Imported{}, err
	}
	digest := sha256.New()
	if options.Once {
		content = io.TeeReader(content, digest)
	}
	batch, err := s.convertUpload(ctx, s.getWorkspace(access.Workspace()), job, content)
	if err != nil {
		return Imported{}, err
	}
	batch.stream, batch.Widen = stream, options.Widen
	imported, err := kv.Write(s.db, func(tx *kv.Tx) (Imported, error) {
		key := kv.ID(access.Workspace()).Text(stream)
		// The key is under the stream's prefix, so that deleting the stream also deletes its file hashes.
		fileKey := key.Text("file " + string(digest.Sum(nil)))
		if options.Once && storedResults.Has(tx, fileKey) {
			return Imported{}, apierror.New(AlreadyImported, "this file has been imported into %s before, so nothing was added", stream)
		}
		before, _ := schemas.Get(tx, key)
		if job.Format == engine.CSV {
			if err := checkTextColumns(before, batch); err != nil {
				return Imported{}, err
			}
		}
		appended, err := s.Append(tx, access, batch, "")
		if err == nil && options.Once {
			storedResults.Put(tx, fileKey, storedResult{Rows: appended.Appended, Columns: len(appended.Columns)})
		}
		after, _ := schemas.Get(tx, key)
		return Imported{appended.Appended, appended.Columns, findNewColumns(before, after, batch)}, err
	})
	if apierror.GetCode(err) != "" { // after any other error, the commit may still be on disk
		err = errors.Join(err, os.Remove(s.resolvePath(batch.spool)))
	}
	return imported, err
}

// planConversion validates an import's arguments, and returns its job without the paths.
func (s *Store) planConversion(access account.Access, stream, format string, options ImportOptions) (*engine.Convert, error) {
	if err := checkStreamName(stream); err != nil {
		return nil, err
	}
	fileFormat, err := ParseFormat(format)
	if err != nil {
		return nil, err
	}
	job := &engine.Convert{Format: fileFormat.Name, SheetOptions: csvtable.Options{IsImport: true, Widen: options.Widen, Decimal: options.Decimal, DateOrder: options.DateOrder}}
	if fileFormat.Name != engine.CSV && options.Decimal+options.DateOrder != "" {
		return nil, apierror.Invalid("decimal and date_order apply only to csv, and the format is %s", fileFormat.Name)
	}
	if err := job.SheetOptions.Validate(); err != nil {
		return nil, err
	}
	return job, s.db.View(func(tx *kv.Tx) error {
		schema, _ := schemas.Get(tx, kv.ID(access.Workspace()).Text(stream))
		job.SheetOptions.StoredColumns = schema.Columns
		return nil
	})
}

// convertUpload reads all of content into a durable spool.
func (s *Store) convertUpload(ctx context.Context, w *workspace, job *engine.Convert, content io.Reader) (*Batch, error) {
	dir, err := s.createScratchDirectory(path.Join(engine.ScratchDirectory, w.id.String()))
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.resolvePath(dir))
	job.File, job.Spool = path.Join(dir, "upload"), path.Join(dir, "spool")
	if err := s.saveUpload(job, s.db.MeterReader(w.id, content, false)); err != nil {
		return nil, err
	}
	reply, err := s.callWithWorkspaceSlot(ctx, w, engine.Request{Workspace: w.id, Convert: job, Timeout: importTimeout})
	if err != nil {
		return nil, err
	}
	batch := &Batch{count: reply.Converted.Count, columns: reply.Converted.Columns, samples: reply.Converted.Samples, textCauses: reply.Converted.TextCauses}
	if batch.count == 0 {
		return nil, apierror.Invalid("the file has no rows")
	}
	batch.spool, err = s.persistSpool(w.id, job.Spool)
	return batch, err
}

// checkTextColumns detects a column that became text while a CSV's cells were being parsed as numbers or dates.
func checkTextColumns(schema rows.Schema, batch *Batch) error {
	storedKinds := schema.GetKindsByName()
	for _, column := range batch.columns {
		if stored := storedKinds[rows.FoldCase(column.Name)]; stored != 0 && stored.Type() == rows.TextType && column.Kinds.Type() != rows.TextType {
			return apierror.New(apierror.Conflict, "column %q became text while the file was being read; no rows were added", column.Name).
				WithHint("Import the file again.")
		}
	}
	return nil
}

// saveUpload writes content to job.File, where the worker reads it. It converts text formats to UTF-8.
func (s *Store) saveUpload(job *engine.Convert, content io.Reader) error {
	file, err := os.Create(s.resolvePath(job.File))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: content, N: maxImportBytes + 1}
	text := transform.NewReader(limited, unicode.BOMOverride(encoding.UTF8Validator))
	switch job.Format {
	case engine.CSV:
		job.Sheet, err = csvtable.ExtractBody(text, file)
	case engine.JSONLines:
		_, err = io.Copy(file, text)
	default:
		_, err = io.Copy(file, limited)
	}
	switch err = errors.Join(err, file.Close()); {
	case limited.N == 0:
		return apierror.Limit("the file exceeds the limit of %s for an import", formatSize(maxImportBytes)).WithHint("Split it.")
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return apierror.Invalid("the file is not UTF-8 text").WithHint(`In Excel, save it as "CSV UTF-8".`)
	}
	return err
}

// persistSpool moves a spool out of the scratch directory, so that it survives a restart, and returns the new path.
func (s *Store) persistSpool(workspace uuid.UUID, spool string) (string, error) {
	persistedPath := path.Join(workspace.String(), spoolPrefix+uuid.NewString())
	if err := os.MkdirAll(s.resolvePath(workspace.String()), 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(s.resolvePath(spool), s.resolvePath(persistedPath)); err != nil {
		return "", err
	}
	return persistedPath, s.syncDirs(workspace)
}
