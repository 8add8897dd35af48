package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/records"
	"croft/runtime/effect"
)

var recordMethods = map[string]method{
	"append": {"stream, rows, {widen?}?", (*Planner).appendRecords},
	"query":  {"sql, params?", (*Planner).queryRecords},
	"export": {"sql, {name, format, params?}", (*Planner).exportRecords},
}

func (p *Planner) appendRecords(c call) (effect.Effect, error) {
	var stream string
	var rows json.RawMessage
	var options struct{ Widen bool }
	if err := c.decodeArgs(2, &stream, &rows, &options); err != nil {
		return effect.Effect{}, err
	}
	batch, err := records.NewBatch(stream, rows)
	if err != nil {
		return effect.Effect{}, err
	}
	batch.Widen = options.Widen
	return effect.Effect{Store: func(tx *kv.Tx) (any, error) { return p.Records.Append(tx, c.Access, batch, "") }}, nil
}

func (p *Planner) queryRecords(c call) (effect.Effect, error) {
	query := records.Query{MaxBytes: limits.Value}
	return effect.Effect{Perform: func(ctx context.Context, _ effect.Attempt) (any, error) {
		result, err := p.Records.Query(ctx, c.Access, query)
		if err == nil && result.Truncated {
			err = apierror.Limit("the query's result is larger than the limit of %d MB for a step's result", limits.Value/limits.MB).
				WithHint("Aggregate in SQL, page with LIMIT and OFFSET, or save it as a file with ctx.records.export.")
		}
		return struct {
			Columns []string        `json:"columns"`
			Rows    json.RawMessage `json:"rows"`
		}{result.Columns, result.Rows}, err
	}}, c.decodeArgs(1, &query.SQL, &query.Params)
}

func (p *Planner) exportRecords(c call) (effect.Effect, error) {
	var sql string
	var options struct {
		Name, Format string
		Params       json.RawMessage
	}
	if err := c.decodeArgs(2, &sql, &options); err != nil {
		return effect.Effect{}, err
	}
	format, err := records.ParseFormat(cmp.Or(options.Format, options.Name))
	return p.saveFile(c, options.Name, format.ContentType, func(ctx context.Context) (io.ReadCloser, error) {
		exported, sink := io.Pipe()
		go func() {
			sink.CloseWithError(p.Records.Export(ctx, c.Access, records.Query{SQL: sql, Params: options.Params}, format.Name, sink))
		}()
		return exported, nil
	}), err
}
