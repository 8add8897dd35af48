package search

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html"

	"croft/assets/artifact"
	"croft/assets/document"
	"croft/assets/file"
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
)

// The kinds of searchable items.
const (
	Artifact = "artifact"
	Document = "document"
	File     = "file"
	Stream   = "stream"
	Workflow = "workflow"
)

// Items converts a list and its error to the results of Source.List.
func Items[T any](list []T, err error, item func(T) Item) ([]Item, error) {
	items := make([]Item, len(list))
	for i, element := range list {
		items[i] = item(element)
	}
	return items, err
}

// Documents finds a workspace's own documents by name, keys and values.
var Documents = Source{
	Kind: Document, RequiredScope: account.DataRead, Table: "document_infos",
	List: func(tx *kv.Tx, access account.Access, after string, limit int) ([]Item, error) {
		list, err := document.List(tx, access, "", after, limit)
		return Items(list, err, func(d document.Info) Item { return Item{d.Name, d.Hash} })
	},
	Load: func(tx *kv.Tx, access account.Access, name string) (Content, error) {
		stored, err := document.Get(tx, access, name)
		return Content{Revision: stored.Hash, Title: name, Text: extractJSONText(string(stored.Value))}, err
	},
}

// Artifacts finds pages by title and visible text.
func Artifacts(artifacts *artifact.Service) Source {
	return Source{
		Kind: Artifact, RequiredScope: account.ArtifactsRead, Table: "artifact_hashes",
		List: func(tx *kv.Tx, access account.Access, after string, limit int) ([]Item, error) {
			list, err := artifacts.ListHashes(tx, access, after, limit)
			return Items(list, err, func(a artifact.LatestHash) Item { return Item{a.ID, a.Hash} })
		},
		Load: func(tx *kv.Tx, access account.Access, id string) (Content, error) {
			version, page, err := artifacts.GetSource(tx, access, id, 0)
			return Content{Revision: version.Hash, Title: version.Title, Text: extractVisibleText(page)}, err
		},
	}
}

// Files finds files by name.
func Files(files *file.Store) Source {
	return Source{
		Kind: File, RequiredScope: account.DataRead, Table: "file_names",
		List: func(tx *kv.Tx, access account.Access, after string, limit int) ([]Item, error) {
			list, err := files.List(tx, access, "", after, limit)
			return Items(list, err, func(file file.Handle) Item { return Item{Key: file.Name} })
		},
		Load: func(tx *kv.Tx, access account.Access, name string) (Content, error) {
			_, err := files.Get(tx, access, name)
			return Content{Title: name}, err
		},
	}
}

// Streams finds streams by their names and their columns'.
func Streams(store *records.Store) Source {
	describe := func(stream records.Stream) Content {
		names := make([]string, len(stream.Columns))
		for i, column := range stream.Columns {
			names[i] = column.Name
		}
		text := strings.Join(names, ", ")
		return Content{Revision: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Title: stream.Name, Text: text}
	}
	return Source{
		Kind: Stream, RequiredScope: account.DataRead, Table: "record_schemas",
		List: func(tx *kv.Tx, access account.Access, after string, limit int) ([]Item, error) {
			list, err := store.ListStreams(tx, access)
			list = slices.DeleteFunc(list, func(stream records.Stream) bool { return stream.Name <= after })
			return Items(list[:min(len(list), limit)], err, func(stream records.Stream) Item { return Item{stream.Name, describe(stream).Revision} })
		},
		Load: func(tx *kv.Tx, access account.Access, name string) (Content, error) {
			stream, err := store.FindStream(tx, access, name)
			return describe(stream), err
		},
	}
}

// extractJSONText returns a value's keys and scalars, without quotes and escapes.
func extractJSONText(value string) string {
	var text strings.Builder
	decoder := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if !strings.ContainsRune("{}[]", rune(token.Kind())) {
			text.WriteString(token.String())
			if within, count := decoder.StackIndex(decoder.StackDepth()); within == '{' && count%2 == 1 {
				text.WriteString(": ")
			} else {
				text.WriteString(", ")
			}
		}
	}
	return strings.TrimSuffix(text.String(), ", ")
}

// extractVisibleText tokenizes page without building a tree, so its cost is linear for any markup.
func extractVisibleText(page string) string {
	var text strings.Builder
	hiddenBy := ""
	for tokens := html.NewTokenizer(strings.NewReader(page)); ; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return text.String()
		case html.TextToken:
			if hiddenBy == "" {
				text.Write(tokens.Text())
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			switch tag := string(name); {
			case tag == hiddenBy && kind == html.EndTagToken:
				hiddenBy = ""
			case hiddenBy == "" && kind == html.StartTagToken && (tag == "script" || tag == "style" || tag == "template" || tag == "noscript"):
				hiddenBy = tag
			case tag == "br" || tag == "button" || tag == "label" || !dom.NameIsInlineNode(tag):
				text.WriteByte(' ')
			}
		}
	}
}
