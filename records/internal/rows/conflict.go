package rows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// TypeConflict is the code of the error for a value that would turn a typed column into text.
const TypeConflict = "type_conflict"

// Sample is a value that an error can name.
type Sample struct {
	// Row counts from 1.
	Row   int
	Kind  Kinds
	Value string
}

// NewSample keeps the first 100 characters of value.
func NewSample(row int, kind Kinds, value string) Sample {
	return Sample{Row: row, Kind: kind, Value: fmt.Sprintf("%.100s", value)}
}

// CheckTypes returns a type_conflict error if merging columns would store a number, a boolean or a stored
// date as text. samples is a batch's Samples. Strings of any kind may share a column that has no type yet.
func (s *Schema) CheckTypes(columns []Column, samples [][]Sample) error {
	indexes := s.GetIndexesByName()
	for i, column := range columns {
		stored := Column{Name: column.Name}
		if index, exists := indexes[FoldCase(column.Name)]; exists {
			stored = s.Columns[index]
		}
		kinds := stored.Kinds
		if kinds == 0 {
			first := slices.IndexFunc(samples[i], func(sample Sample) bool { return sample.Kind&(Boolean|Integer|WideInteger|Double) != 0 })
			if first < 0 {
				continue
			}
			kinds = samples[i][first].Kind
		}
		if kinds.Type() == TextType {
			continue
		}
		for _, sample := range samples[i] {
			merged := mergeKinds(kinds, sample.Kind)
			if merged.Type() == TextType {
				return NewConflictError(stored.Name, kinds.Type(), sample, sample.describeJSONType())
			}
			kinds = merged
		}
	}
	return nil
}

// describeJSONType returns a suffix for the sample's value in an error message.
func (s Sample) describeJSONType() string {
	switch {
	case s.Kind == Boolean:
		return " (a boolean)"
	case s.Kind&(Integer|WideInteger|Double) != 0:
		return " (a number)"
	case json.Valid([]byte(s.Value)) && strings.ContainsAny(s.Value[:1], "-0123456789") && GetNumberKind([]byte(s.Value)) == Text:
		return "" // a number with too many digits has the same kind as a string
	}
	return " (a string)"
}

// NewConflictError reports that a column of columnType cannot hold a value exactly. valueSuffix follows the value in the message.
func NewConflictError(column string, columnType Type, sample Sample, valueSuffix string) error {
	return apierror.New(TypeConflict, "row %d: column %q has the type %s, which cannot hold %q%s; no rows were added", sample.Row, column, columnType, sample.Value, valueSuffix).
		WithHint("Correct the value, or use null for a missing one. To turn the whole column into text permanently, pass widen: true (--widen for croft import).").
		WithDetails(map[string]any{"row": sample.Row, "column": column, "value": sample.Value, "type": string(columnType)})
}
