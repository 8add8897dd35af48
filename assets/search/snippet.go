package search

import (
	"slices"
	"strings"
)

// matchesTerm reports whether term matches one of queryTerms.
func matchesTerm(term string, queryTerms []string) bool {
	return slices.ContainsFunc(queryTerms, func(w string) bool {
		return term == w || term == trimPlural(w) || len(w) > 1 && strings.HasPrefix(term, w)
	})
}

// findFirstMatch returns the offset of the first matching word, or zero.
func findFirstMatch(text string, queryTerms []string) int {
	for offset, term := range splitTerms(text) {
		if matchesTerm(term, queryTerms) {
			return offset
		}
	}
	return 0
}

// getLineAt returns the trimmed line that contains offset.
func getLineAt(text string, offset int) string {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	return strings.TrimSpace(line)
}

// buildSnippet returns the text around the first matching word.
func buildSnippet(text string, queryTerms []string) string {
	const lead, length = 60, 200
	offset := findFirstMatch(text, queryTerms)
	from := max(offset-lead, 0)
	if from > 0 {
		from += strings.IndexAny(text[from:offset], " \n") + 1
	}
	to := min(from+length, len(text))
	if space := strings.LastIndexAny(text[from:to], " \n"); to < len(text) && space > length/2 {
		to = from + space
	}
	part := strings.Join(strings.Fields(strings.ToValidUTF8(text[from:to], "")), " ")
	if from > 0 {
		part = "…" + part
	}
	if to < len(text) {
		part += "…"
	}
	return part
}

// Span is a substring of a text. Match is set if it matches the query.
type Span struct {
	Text  string
	Match bool
}

// Mark splits text at the words that a query finds.
func Mark(text, query string) (spans []Span) {
	queryTerms, done := parseQueryTerms(query), 0
	for offset, word := range splitWords(text) {
		if containsAnyTerm(word, queryTerms) {
			spans = append(spans, Span{Text: text[done:offset]}, Span{Text: word, Match: true})
			done = offset + len(word)
		}
	}
	return append(spans, Span{Text: text[done:]})
}

// MatchesQuery reports whether text matches query, for collections too small to index.
func MatchesQuery(query, text string) bool {
	queryTerms := parseQueryTerms(query)
	return len(queryTerms) > 0 && !slices.ContainsFunc(queryTerms, func(w string) bool { return !containsAnyTerm(text, []string{w}) })
}

func containsAnyTerm(text string, queryTerms []string) bool {
	for _, term := range splitTerms(text) {
		if matchesTerm(term, queryTerms) {
			return true
		}
	}
	return false
}
