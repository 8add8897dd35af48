package guard

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Slot is one occurrence of a parameter in a statement's text.
type Slot struct {
	// Parameter is its name, or its number from 1.
	Parameter string
	// AloneInList means that it stands alone in IN (?), where people pass a list and DuckDB expects one value.
	AloneInList bool
	start, end  int
}

var inKeywordPattern = regexp.MustCompile(`(?i)\bIN$`)

// FollowsIn reports whether the slot is the right operand of IN without parentheses, as in id IN ?.
func (s Slot) FollowsIn(sql string) bool {
	before := strings.TrimSpace(sql[:s.start])
	return inKeywordPattern.MatchString(before[max(0, len(before)-len(" IN")):])
}

// FindSlots returns the slots in the order of the text.
func (t *Tree) FindSlots() (slots []Slot) {
	aloneInList := map[int]bool{}
	visitNodes(t.root, func(n node) bool {
		if children, _ := n["children"].([]any); len(children) == 2 && (n["type"] == "COMPARE_IN" || n["type"] == "COMPARE_NOT_IN") {
			if only, _ := children[1].(node); only["class"] == "PARAMETER" {
				aloneInList[getInt(only, "query_location")] = true
			}
		}
		// A parameter that the parser generated has no position in the text.
		if start := getInt(n, "query_location"); n["class"] == "PARAMETER" && start > 0 {
			identifier, _ := n["identifier"].(string)
			slots = append(slots, Slot{identifier, aloneInList[start], start, start + getInt(n, "query_location_length")})
		}
		return true
	})
	slices.SortFunc(slots, func(a, b Slot) int { return a.start - b.start })
	return slices.CompactFunc(slots, func(a, b Slot) bool { return a.start == b.start }) // the parser may copy an expression
}

// ReplaceSlots returns sql with the result of replace in place of each slot's text. The result must be checked again.
func ReplaceSlots(sql string, slots []Slot, replace func(slot Slot, text string) string) string {
	var replaced []byte
	copied := 0
	for _, slot := range slots {
		replaced = append(append(replaced, sql[copied:slot.start]...), replace(slot, sql[slot.start:slot.end])...)
		copied = slot.end
	}
	return string(replaced) + sql[copied:]
}

// getInt returns 0 for a value that is missing or out of range.
func getInt(n node, key string) int {
	text, _ := n[key].(json.Number)
	if value, err := text.Int64(); err == nil {
		return int(value)
	}
	return 0
}
