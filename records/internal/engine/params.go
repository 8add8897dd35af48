package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"croft/internal/apierror"
	"croft/records/internal/duck"
	"croft/records/internal/guard"
	"croft/records/internal/rows"
)

func decodeParams(text []byte) (params duck.Params, err error) {
	if len(text) == 0 {
		return params, nil
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	params.Positional, _ = value.([]any)
	params.Named, _ = value.(map[string]any)
	if err != nil || value != nil && params.Positional == nil && params.Named == nil {
		return params, apierror.Invalid(`params must be a list with a value for each ?, such as ["2026-03-01", 10]`)
	}
	return params, nil
}

// prepareStatement returns the text to run for a statement, if the guard allows it. It may change values in params.
func (c *catalog) prepareStatement(conn *duck.Conn, sql string, params duck.Params) (string, error) {
	statement, err := c.checkStatement(conn, sql)
	if err != nil {
		return "", err
	}
	castTypes, err := c.findImplicitCasts(conn, sql, statement.slots, params)
	if err == nil {
		err = convertNumericStrings(params, castTypes)
	}
	if err != nil {
		return "", err
	}
	rewritten := guard.ReplaceSlots(sql, statement.slots, func(slot guard.Slot, text string) string {
		value := params.GetValue(slot.Parameter)
		if _, isList := value.([]any); isList && slot.AloneInList {
			return "SELECT unnest(" + text + ")"
		}
		if hasTimeOfDay(value) && castTypes[slot] == "date" {
			return " CAST(" + text + " AS TIMESTAMPTZ) "
		}
		return text
	})
	if rewritten != sql {
		statement, err = c.checkStatement(conn, rewritten)
	}
	return statement.sql, err
}

var (
	// numberPattern matches the strings that DuckDB can cast to a number.
	numberPattern    = regexp.MustCompile(`^\s*[-+]?(\d[\d_]*|\.\d)[\d_.]*([eE][-+]?\d+)?\s*$`)
	timestampPattern = regexp.MustCompile(`^\s*\d{4}-\d\d?-\d\d?[T ]+\d`)
	midnightPattern  = regexp.MustCompile(`[T ]00:00(:00(\.0+)?)?(Z|\+00(:00)?)?\s*$`)
)

// hasTimeOfDay reports whether value is a timestamp string that a cast to DATE would truncate.
func hasTimeOfDay(value any) bool {
	text, _ := value.(string)
	return timestampPattern.MatchString(text) && !midnightPattern.MatchString(text)
}

// isFractionString reports whether value is a string that a cast to an integer could round.
func isFractionString(value any) bool {
	text, _ := value.(string)
	return strings.ContainsAny(text, ".eE") && numberPattern.MatchString(text)
}

// isNumericStringList reports whether value is a list with strings, all of which are numeric.
func isNumericStringList(value any) (hasString bool) {
	list, _ := value.([]any)
	for _, item := range list {
		if text, isString := item.(string); isString {
			if hasString = true; !numberPattern.MatchString(text) {
				return false
			}
		}
	}
	return hasString
}

// findImplicitCasts returns the type to which DuckDB would cast each string parameter that the cast could alter, and
// the type on the left of each IN that has a list of numeric strings. A prepared statement does not report every
// parameter's type, so this plans a copy of the statement that has literals for parameters. The copy is never run.
func (c *catalog) findImplicitCasts(conn *duck.Conn, sql string, slots []guard.Slot, params duck.Params) (map[guard.Slot]string, error) {
	markers := map[guard.Slot]string{}
	for i, slot := range slots {
		value := params.GetValue(slot.Parameter)
		if isFractionString(value) || hasTimeOfDay(value) || isNumericStringList(value) && (slot.AloneInList || slot.FollowsIn(sql)) {
			markers[slot] = fmt.Sprintf("0.%030d", i+1) // differs from every literal in sql
		}
	}
	castTypes := map[guard.Slot]string{}
	if len(markers) == 0 {
		return castTypes, nil
	}
	for _, typedDates := range []bool{false, true} { // in the order of duck.Conn.Query
		probe, err := c.checkStatement(conn, guard.ReplaceSlots(sql, slots, func(slot guard.Slot, _ string) string {
			return " " + formatProbeValue(slot, params.GetValue(slot.Parameter), markers[slot], typedDates) + " "
		}))
		if err != nil {
			return nil, err
		}
		plan, err := conn.QueryStrings("SELECT json_serialize_plan(?::VARCHAR, optimize := false)::VARCHAR", probe.sql)
		if err != nil {
			return nil, err
		}
		if typesByConstant, bound := guard.FindStringCasts([]byte(plan[0])); bound {
			for slot, marker := range markers {
				castTypes[slot] = typesByConstant[marker]
			}
			break
		}
	}
	return castTypes, nil // if neither copy binds, running the statement reports why
}

// formatProbeValue returns the SQL that replaces slot in the copy that findImplicitCasts plans. marker may be empty.
func formatProbeValue(slot guard.Slot, value any, marker string, typedDates bool) string {
	text, _ := value.(string)
	_, isList := value.([]any)
	switch {
	case marker != "" && isList:
		return "(" + duck.QuoteLiteral(marker) + ")"
	case marker != "" && (!typedDates || rows.GetStringKind([]byte(text)) == rows.Text):
		return duck.QuoteLiteral(marker)
	case isList && slot.AloneInList:
		return "NULL"
	}
	return formatLiteral(value, typedDates)
}

// convertNumericStrings replaces a string such as "1.4" in params with its number wherever DuckDB would round it,
// and does the same for the strings in a list that is compared with numbers.
func convertNumericStrings(params duck.Params, castTypes map[guard.Slot]string) (err error) {
	for slot, castType := range castTypes {
		isRounded := guard.IsRoundingType(castType)
		value := params.GetValue(slot.Parameter)
		if list, isList := value.([]any); isList && (isRounded || castType == "double") {
			for i := 0; i < len(list) && err == nil; i++ {
				list[i], err = convertToNumber(slot.Parameter, list[i])
			}
		} else if isRounded && isFractionString(value) {
			value, err = convertToNumber(slot.Parameter, value)
			params.SetValue(slot.Parameter, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// convertToNumber returns a string as a json.Number, and any other value unchanged.
func convertToNumber(parameter string, value any) (any, error) {
	text, isString := value.(string)
	if !isString {
		return value, nil
	}
	if !json.Valid([]byte(text)) || rows.GetNumberKind([]byte(strings.TrimSpace(text))) == rows.Text {
		return nil, apierror.New(guard.SQLError, "parameter $%s has the string %.80q, which would be rounded to the type that it is compared with", parameter, text).
			WithHint("Pass a number, or cast the parameter, as in ?::DECIMAL(38, 10).")
	}
	return json.Number(strings.TrimSpace(text)), nil
}

// formatLiteral returns SQL that binds wherever value does. Only its type matters.
func formatLiteral(value any, typedDates bool) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case bool:
		return strconv.FormatBool(value)
	case json.Number:
		return "(" + string(value) + ")"
	case []any:
		return "[NULL]"
	case string:
		literal := duck.QuoteLiteral(strings.ReplaceAll(value, "\x00", ""))
		if kind := rows.GetStringKind([]byte(value)); typedDates && kind != rows.Text {
			return "CAST(" + literal + " AS " + string(kind.Type()) + ")"
		}
		return literal
	}
	return "'{}'"
}
