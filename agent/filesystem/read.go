package filesystem

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"croft/internal/apierror"
)

const (
	maxText         = 50_000 // bytes per result of a read-only tool
	defaultLines    = 2000
	maxImage        = 3 << 20 // under providers' 5 MB limit after base64 encoding
	maxInstructions = 32 << 10
)

var mediaLimits = map[string]int64{"image/png": maxImage, "image/jpeg": maxImage, "image/gif": maxImage, "image/webp": maxImage, "application/pdf": maxFile}

func (d *Directory) readFile(ctx context.Context, a arguments) (Result, error) {
	rel, err := d.resolve(a.Path)
	if err != nil {
		return Result{}, err
	}
	file, info, err := d.openFile(rel)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, maxText)
	head, _ := reader.Peek(8000) // a short file is not an error, and a real error recurs below
	kind := http.DetectContentType(head)
	if limit, isMedia := mediaLimits[kind]; isMedia {
		content, _, err := d.loadFile(rel, limit)
		return Result{Text: fmt.Sprintf("%s (%s, %d bytes)", rel, kind, len(content)), Media: content, MediaType: kind}, err
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return Result{}, apierror.Invalid("%s is not UTF-8 text, an image or a PDF (%s, %d bytes)", rel, kind, info.Size()).WithHint("Inspect or convert it with bash.")
	}
	if a.Limit <= 0 {
		a.Limit = defaultLines
	}
	text, err := readLines(ctx, reader, max(a.Offset, 1), a.Limit)
	return Result{Text: toValidUTF8(text)}, describeError(rel, err)
}

// readLines returns up to limit lines from line number first, with a note if the output is incomplete.
func readLines(ctx context.Context, reader *bufio.Reader, first, limit int) (string, error) {
	var out strings.Builder
	for number := 1; ctx.Err() == nil; {
		line, err := reader.ReadSlice('\n')
		partial := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case err != nil && !partial && !errors.Is(err, io.EOF):
			return "", err
		case len(line) == 0 && out.Len() > 0:
			return out.String(), nil
		case len(line) == 0 && number == 1:
			return "[The file is empty.]", nil
		case len(line) == 0:
			return "", apierror.Invalid("offset %d is past the last line, %d", first, number-1)
		case number < first:
		case number-first >= limit || out.Len()+len(line) > maxText:
			return fmt.Sprintf("%s\n[Lines %d to %d. Read on with offset %d.]", &out, first, number-1, number), nil
		case partial:
			return fmt.Sprintf("%s\n[Line %d is cut at %d bytes; use bash for the rest of it. The next line is at offset %d.]", line, number, maxText, number+1), nil
		default:
			out.Write(line)
		}
		if !partial {
			number++
		}
	}
	return "", ctx.Err()
}

func toValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// ReadInstructions returns the root's AGENTS.md and CLAUDE.md, each under a heading and truncated to 32 kB. It skips a file
// that is missing, is a duplicate, or resolves outside the directory.
func (d *Directory) ReadInstructions() (string, error) {
	var texts, sections []string
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		rel, err := d.resolve(name)
		if err != nil || !d.isFile(rel) {
			continue
		}
		file, info, err := d.openFile(rel)
		if err != nil {
			return "", err
		}
		content, err := io.ReadAll(io.LimitReader(file, maxInstructions))
		if err := errors.Join(err, file.Close()); err != nil {
			return "", describeError(name, err)
		}
		text := strings.TrimSpace(toValidUTF8(string(content)))
		if text == "" || slices.Contains(texts, text) {
			continue
		}
		texts = append(texts, text)
		if info.Size() > maxInstructions {
			text += "\n[Cut short. read_file has the rest.]"
		}
		sections = append(sections, "# "+name+"\n\n"+text)
	}
	return strings.Join(sections, "\n\n"), nil
}

func (d *Directory) isFile(rel string) bool {
	info, err := d.root.Stat(rel)
	return err == nil && info.Mode().IsRegular()
}
