package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/bleve/v2/analysis"
	"golang.org/x/text/unicode/norm"
)

// maxTermBytes keeps encoded blobs from filling the index. A longer word is found by its start.
const maxTermBytes = 64

func isApostrophe(r rune) bool { return r == '\'' || r == '’' }

// isUnspacedScript reports whether r is in a script that has no spaces between words.
func isUnspacedScript(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// splitWords yields each word with its offset. Any character but a letter, digit, mark or apostrophe separates words.
func splitWords(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, isUnspaced := -1, false
		for i, r := range text {
			letter := unicode.IsLetter(r) || unicode.IsDigit(r)
			attaches := !letter && (unicode.IsMark(r) || isApostrophe(r))
			if start >= 0 && !attaches && (!letter || isUnspaced || isUnspacedScript(r)) {
				if !yield(start, text[start:i]) {
					return
				}
				start = -1
			}
			if start < 0 && letter {
				start, isUnspaced = i, isUnspacedScript(r)
			}
		}
		if start >= 0 {
			yield(start, text[start:])
		}
	}
}

// normalizeTerm removes case, accents and apostrophes.
func normalizeTerm(word string) string {
	term := strings.Map(func(r rune) rune {
		if isApostrophe(r) || r > unicode.MaxASCII && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(word))
	return term[:min(len(term), maxTermBytes)]
}

// splitTerms yields each word's offset and term, and also the later parts of a compound such as sendInvoice or l'été.
func splitTerms(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for offset, word := range splitWords(text) {
			var previous rune
			for i, r := range word[:min(len(word), maxTermBytes)] {
				if (i == 0 || unicode.IsLower(previous) && unicode.IsUpper(r) || isApostrophe(previous)) && !yield(offset, normalizeTerm(word[i:])) {
					return
				}
				previous = r
			}
		}
	}
}

func parseQueryTerms(query string) (list []string) {
	for _, word := range splitWords(query) {
		if term := normalizeTerm(word); term != "" && !slices.Contains(list, term) {
			list = append(list, term)
		}
	}
	return list
}

type analyzer struct{}

func (analyzer) Analyze(text []byte) (tokens analysis.TokenStream) {
	for _, term := range splitTerms(string(text)) {
		if term != "" {
			tokens = append(tokens, &analysis.Token{Term: []byte(term), Position: len(tokens) + 1})
		}
	}
	return tokens
}
