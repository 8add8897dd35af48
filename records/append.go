package records

import (
	"crypto/sha256"
	"encoding/json"
	"regexp"
	"time"

	"croft/internal/apierror"
	"croft/internal/codec"
	"croft/internal/instant"
	"croft/kv"
	"croft/kv/sweep"
	"croft/oauth/account"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

// TypeConflict is the code of the error for a value that its column's type cannot hold.
const TypeConflict = rows.TypeConflict

// Batch is validated rows that have not been appended yet.
type Batch struct {
	// Widen lets a value that does not fit its column turn the column into text, instead of being a TypeConflict.
	Widen bool

	stream  string
	count   int
	columns []rows.Column
	samples [][]rows.Sample
	// textCauses has, by folded name, the CSV cell that made a column text.
	textCauses map[string]rows.Sample
	// Either encoded holds the rows, or spool is the path of a file that does.
	encoded []byte
	spool   string
}

// Appended is the result of an append: the number of rows added, and all of the stream's columns afterwards.
type Appended struct {
	Appended int      `json:"appended"`
	Columns  []string `json:"columns"`
}

// storedResult is the stored form of an Appended. A column count is enough, since columns are never removed.
type storedResult struct {
	Rows    int `cbor:"Rows"`
	Columns int `cbor:"Columns"`
	// At is zero for the hash of an imported file, which is kept until its stream is deleted.
	At instant.Instant `cbor:"At"`
}

var (
	schemas = kv.NewWorkspaceTable[rows.Schema]("record_schemas")
	// storedResults is keyed by stream and by the hash of an idempotency key.
	storedResults = kv.NewWorkspaceTable[storedResult]("record_answers")
)

var streamName = regexp.MustCompile(`^[a-z0-9_-]{1,128}$`)

func checkStreamName(name string) error {
	if !streamName.MatchString(name) {
		return apierror.Invalid("%.140q cannot name a stream: use 1 to 128 lowercase letters, digits, _ and -", name)
	}
	return nil
}

// NewBatch checks and encodes a JSON list of flat objects. Call it before the transaction.
func NewBatch(stream string, list json.RawMessage) (*Batch, error) {
	if err := checkStreamName(stream); err != nil {
		return nil, err
	}
	parsed, err := rows.ParseJSON(list)
	if err != nil {
		return nil, err
	}
	encoded, err := codec.Marshal(&parsed)
	return &Batch{stream: stream, count: parsed.Count, columns: parsed.Columns, samples: parsed.Samples, encoded: encoded}, err
}

// Append adds rows to a stream, and creates the stream if necessary. The rows are visible to every query that starts after
// tx has committed. If the stream already has idempotencyKey, Append adds nothing and returns the first result.
func (s *Store) Append(tx *kv.Tx, access account.Access, batch *Batch, idempotencyKey string) (Appended, error) {
	if err := access.Require(account.DataWrite); err != nil {
		return Appended{}, err
	}
	key := kv.ID(access.Workspace()).Text(batch.stream)
	schema, exists := schemas.Get(tx, key)
	var resultKey kv.Key
	if idempotencyKey != "" {
		hash := sha256.Sum256([]byte(idempotencyKey))
		resultKey = key.Text(string(hash[:]))
		if first, seen := storedResults.Get(tx, resultKey); seen {
			return first.toAppended(schema), nil
		}
	}
	if batch.count == 0 {
		return storedResult{Columns: len(schema.Columns)}.toAppended(schema), nil
	}
	if !batch.Widen {
		if err := schema.CheckTypes(batch.columns, batch.samples); err != nil {
			return Appended{}, err
		}
	}
	if err := schema.Merge(batch.columns); err != nil {
		return Appended{}, err
	}
	tx.RequireSpace(access.Workspace())
	number := allocateEntryNumber(tx, access.Workspace())
	if !exists {
		schema.ID, schema.Name = number, batch.stream
	}
	schema.Rows += int64(batch.count)
	schemas.Put(tx, key, schema)
	s.addJournalEntry(tx, access.Workspace(), engine.Entry{
		Number: number, Stream: batch.stream, StreamID: schema.ID, At: s.clock.Now(), Batch: batch.encoded, Spool: batch.spool,
	})
	result := storedResult{Rows: batch.count, Columns: len(schema.Columns), At: instant.Of(s.clock.Now())}
	if resultKey != nil {
		storedResults.Put(tx, resultKey, result)
	}
	return result.toAppended(schema), nil
}

// DeleteKeysBefore deletes the idempotency keys of the appends before cutoff.
func (s *Store) DeleteKeysBefore(cutoff time.Time) error {
	return sweep.DeleteExpiredRows(s.db, storedResults, func(_ *kv.Tx, a storedResult) bool { return a.At != 0 && a.At < instant.Of(cutoff) })
}

func (a storedResult) toAppended(schema rows.Schema) Appended {
	names := make([]string, a.Columns)
	for i := range names {
		names[i] = schema.Columns[i].Name
	}
	return Appended{Appended: a.Rows, Columns: names}
}
