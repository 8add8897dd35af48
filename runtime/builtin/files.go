package builtin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/runtime/effect"
)

var fileMethods = map[string]method{
	"get": {"name", func(p *Planner, c call) (effect.Effect, error) {
		var name string
		return effect.Effect{ReadOnly: true, Store: func(tx *kv.Tx) (any, error) {
			return orNull(p.Files.Get(tx, c.Access, name))
		}}, c.decodeArgs(1, &name)
	}},

	"put":   {"name, content, {content_type?}", (*Planner).putFile},
	"text":  {"name", readFile(func(content []byte) any { return string(bytes.TrimPrefix(content, []byte("\uFEFF"))) })},
	"bytes": {"name", readFile(func(content []byte) any { return content })},

	"delete": {"name", func(p *Planner, c call) (effect.Effect, error) {
		var name string
		return effect.Effect{Store: func(tx *kv.Tx) (any, error) {
			deleted, err := p.Files.Delete(tx, c.Access, name)
			return map[string]bool{"deleted": deleted}, err
		}}, c.decodeArgs(1, &name)
	}},

	"list": {"prefix?", func(p *Planner, c call) (effect.Effect, error) {
		var prefix string
		return effect.Effect{ReadOnly: true, Store: func(tx *kv.Tx) (any, error) {
			handles, err := p.Files.List(tx, c.Access, prefix, "", 0)
			return append([]file.Handle{}, handles...), err
		}}, c.decodeArgs(0, &prefix)
	}},
}

// fileArgument is a string, a file handle, or the SDK's base64 wrapper for bytes.
type fileArgument struct {
	text   *string
	object struct {
		file.Handle
		Base64 []byte `json:"base64"`
	}
}

func (f *fileArgument) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &f.text)
	}
	return effect.Decode(data, &f.object)
}

func (p *Planner) putFile(c call) (effect.Effect, error) {
	var name string
	var content fileArgument
	var options struct {
		ContentType string `json:"content_type"`
	}
	if err := c.decodeArgs(2, &name, &content, &options); err != nil {
		return effect.Effect{}, c.newArgumentError("it takes a name, and text, a Uint8Array or a file handle: %s", apierror.ToPublic(err).Message)
	}
	return p.saveFile(c, name, cmp.Or(options.ContentType, content.object.ContentType), func(context.Context) (io.ReadCloser, error) {
		switch {
		case content.text != nil:
			return io.NopCloser(strings.NewReader(*content.text)), nil
		case content.object.Base64 != nil:
			return io.NopCloser(bytes.NewReader(content.object.Base64)), nil
		}
		file, err := p.Files.Open(c.Access, content.object.Handle)
		return file, describeMissingFile(err, content.object.Name)
	}), nil
}

// saveFile links the name only in the step's commit, so staging the content again after a crash has no effect.
func (p *Planner) saveFile(c call, name, contentType string, open func(context.Context) (io.ReadCloser, error)) effect.Effect {
	return effect.Effect{Finishes: true, Perform: func(ctx context.Context, _ effect.Attempt) (any, error) {
		content, err := open(ctx)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		handle, err := p.Files.Stage(c.Access, name, contentType, content)
		return effect.Finish(func(tx *kv.Tx) (any, error) { return handle, p.Files.Link(tx, c.Access, handle) }), err
	}}
}

func readFile(convert func([]byte) any) func(*Planner, call) (effect.Effect, error) {
	return func(p *Planner, c call) (effect.Effect, error) {
		var source fileArgument
		return effect.Effect{ReadOnly: true, Store: func(tx *kv.Tx) (_ any, err error) {
			handle := source.object.Handle
			if source.text != nil {
				if handle, err = p.Files.Get(tx, c.Access, *source.text); err != nil {
					return nil, describeMissingFile(err, *source.text)
				}
			}
			file, err := p.Files.Open(c.Access, handle)
			if err != nil {
				return nil, describeMissingFile(err, handle.Name)
			}
			defer file.Close()
			content, err := io.ReadAll(io.LimitReader(file, limits.Value+1))
			if len(content) > limits.Value {
				return nil, apierror.Limit("file %q is larger than the limit of %d MB for a step's result", handle.Name, limits.Value/limits.MB).
					WithHint("Pass its handle, from ctx.files.get, rather than its content.")
			}
			return convert(content), err
		}}, c.decodeArgs(1, &source)
	}
}

func describeMissingFile(err error, name string) error {
	if apierror.GetCode(err) == apierror.NotFound {
		return apierror.New(apierror.NotFound, "there is no file %.200q", name)
	}
	return err
}
