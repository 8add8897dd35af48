package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/microsoft/typescript-go/croft/report"

	"croft/internal/apierror"
	"croft/internal/duration"
	"croft/internal/schema"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime/compile"
)

// checkAliases compares the aliases that the code uses with those that its config declares.
func checkAliases(analysis *report.Analysis, config Config) {
	webhook, _ := config.FindWebhook()
	used := map[string]bool{webhook.Verify: true}
	for _, alias := range analysis.Aliases {
		used[alias.Name] = true
		switch {
		case slices.Contains(config.Connections, alias.Name):
		case alias.TypoError != nil:
			analysis.Errors = append(analysis.Errors, *alias.TypoError)
		default:
			hint := fmt.Sprintf("Add it to the config: connections: [%.80q].", alias.Name)
			if len(config.Connections) > 0 {
				hint = fmt.Sprintf("Add %.80q to the config's connections, or use one of them: %.400s.", alias.Name, strings.Join(config.Connections, ", "))
			}
			analysis.Lints = append(analysis.Lints, alias.At.Diagnostic("undeclared_alias",
				fmt.Sprintf("the workflow does not declare the connection %.80q, so calls to it will throw", alias.Name), hint))
		}
	}
	for i, alias := range config.Connections {
		if !used[alias] && !analysis.ComputedAlias {
			analysis.Lints = append(analysis.Lints, findNearestField(analysis.Config, "connections", strconv.Itoa(i)).Value.Diagnostic("unused_alias",
				fmt.Sprintf("the connection %q is declared, but the code never uses ctx.%s", alias, alias), "Remove it from connections."))
		}
	}
}

// checkLiterals reports duration and schema literals that would fail at run time.
func checkLiterals(analysis report.Analysis) (found []compile.Diagnostic) {
	for _, literal := range analysis.Durations {
		if err := json.Unmarshal(literal.JSON, new(duration.Duration)); err != nil {
			found = append(found, literal.At.Diagnostic("invalid_duration", err.Error(), "Months and years vary in length: count days, or use ctx.sleep_until."))
		}
	}
	for _, literal := range analysis.Schemas {
		if err := schema.Check(literal.JSON); err != nil {
			found = append(found, literal.At.Diagnostic("invalid_schema", "this is not a valid JSON Schema: "+err.Error(), schemaExample))
		}
	}
	return found
}

// queryLintTimeout limits how long a write waits for the SQL worker, which may be busy with other queries.
const queryLintTimeout = 3 * time.Second

// lintQueries binds the workflow's SQL against the current streams. It reports nothing for a query that it cannot check, as
// when the author may not read data.
func (s *Service) lintQueries(ctx context.Context, access account.Access, analysis report.Analysis, files map[string]string) (lints []compile.Diagnostic) {
	ctx, cancel := context.WithTimeout(ctx, queryLintTimeout)
	defer cancel()
	for _, query := range analysis.Queries {
		err := s.Records.CheckSQL(ctx, access, query.SQL)
		if code := apierror.GetCode(err); err == nil || code != records.SQLError && code != records.SQLNotAllowed {
			continue
		}
		failure := apierror.ToPublic(err)
		message, hint, _ := strings.Cut(failure.Message, "\n")
		hint = fmt.Sprintf("%.1200s", strings.TrimSpace(failure.Hint+" "+strings.TrimSpace(hint)))
		if stream, missing := failure.Details["missing_stream"].(string); !missing {
			if !mayAddColumn(analysis, query.SQL, message, files) {
				lints = append(lints, query.At.Diagnostic("invalid_sql", fmt.Sprintf("%.600s", message), hint))
			}
		} else if !appendsTo(analysis, stream) {
			lints = append(lints, query.At.Diagnostic("unknown_stream", message+", and this workflow does not append to it", hint))
		}
	}
	return lints
}

// appendsTo reports whether the workflow may append to a stream that the text names.
func appendsTo(analysis report.Analysis, text string) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\",;()", r) })
	return analysis.ComputedAppend || slices.ContainsFunc(analysis.Appends, func(stream string) bool {
		return strings.EqualFold(stream, text) || slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, stream) })
	})
}

var missingColumn = regexp.MustCompile(`(?:Referenced column|does not have a column named) "([^"]+)"`)

// mayAddColumn reports whether a statement fails only for a missing column that the workflow's own appends may add.
func mayAddColumn(analysis report.Analysis, sql, message string, files map[string]string) bool {
	column := missingColumn.FindStringSubmatch(message)
	if column == nil || !appendsTo(analysis, sql) {
		return false
	}
	field, err := regexp.Compile(`[{,]\s*["']?` + regexp.QuoteMeta(column[1]) + `["']?\s*[:,}]`)
	for _, text := range files {
		if err == nil && field.MatchString(strings.ReplaceAll(text, sql, "")) {
			return true
		}
	}
	return false
}
