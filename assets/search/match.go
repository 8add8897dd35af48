package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	bleve "github.com/blevesearch/bleve/v2/search"
	"github.com/blevesearch/bleve/v2/search/collector"
	"github.com/blevesearch/bleve/v2/search/searcher"
	index "github.com/blevesearch/bleve_index_api"
)

var boosts = map[string]float64{titleField: 4, textField: 1}

// findBestMatches returns the best entries that have every term. It builds bleve's searchers directly, because the query
// package imports every analyzer, whose initialization would slow each worker's start.
func findBestMatches(ctx context.Context, in index.Index, sources []Source, terms []string) ([]entryID, error) {
	reader, err := in.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var options bleve.SearcherOptions
	var failures error
	collectError := func(s bleve.Searcher, err error) bleve.Searcher {
		failures = errors.Join(failures, err)
		return s
	}
	var kinds []bleve.Searcher
	for _, source := range sources {
		kinds = append(kinds, collectError(searcher.NewTermSearcher(ctx, reader, source.Kind, kindField, 0, options)))
	}
	clauses := [][]bleve.Searcher{kinds}
	for _, term := range terms {
		var alternatives []bleve.Searcher
		for _, field := range []string{titleField, textField} {
			boost := boosts[field]
			alternatives = append(alternatives, collectError(searcher.NewTermSearcher(ctx, reader, term, field, boost, options)))
			if len(term) > 1 {
				alternatives = append(alternatives, collectError(searcher.NewTermPrefixSearcher(ctx, reader, term, field, boost/4, options)))
			}
			if trimPlural(term) != term {
				alternatives = append(alternatives, collectError(searcher.NewTermSearcher(ctx, reader, trimPlural(term), field, boost/2, options)))
			}
		}
		clauses = append(clauses, alternatives)
	}
	var all []bleve.Searcher
	for i := 0; i < len(clauses) && failures == nil; i++ {
		all = append(all, collectError(searcher.NewDisjunctionSearcher(ctx, reader, clauses[i], 1, options)))
	}
	if failures != nil {
		return nil, failures
	}
	conjunction, err := searcher.NewConjunctionSearcher(ctx, reader, all, options)
	if err != nil {
		return nil, err
	}
	defer conjunction.Close()
	best := collector.NewTopNCollector(maxHits, 0, bleve.SortOrder{&bleve.SortScore{Desc: true}})
	if err := best.Collect(ctx, conjunction, reader); err != nil {
		return nil, err
	}
	hits := best.Results()
	// Break ties by id, because the index's own order changes when segments merge.
	slices.SortFunc(hits, func(a, b *bleve.DocumentMatch) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID))
	})
	var ids []entryID
	for _, hit := range hits {
		ids = append(ids, entryID(hit.ID))
	}
	return ids, nil
}

// trimPlural strips a trailing "s", so that "orders" and "order's" match "order".
func trimPlural(term string) string {
	if len(term) > 3 {
		return strings.TrimSuffix(term, "s")
	}
	return term
}
