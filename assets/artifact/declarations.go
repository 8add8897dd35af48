package artifact

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"croft/assets"
	"croft/internal/apierror"
	"croft/oauth/account"
)

const (
	maxDeclarations = 100
	maxDeclaredSQL  = 32 << 10
)

// Declarations list everything that a page may read and answer.
type Declarations struct {
	Reads Reads          `json:"reads"`
	Hooks []DeclaredHook `json:"hooks,omitempty"`
}

// Reads has queries as SQL by name, and documents and files by name.
type Reads struct {
	Queries   map[string]string `json:"queries,omitempty"`
	Documents []string          `json:"documents,omitempty"`
	Files     []string          `json:"files,omitempty"`
}

// DeclaredHook selects the hooks of one name in every run of a workflow.
type DeclaredHook struct {
	Workflow string `json:"workflow"`
	Hook     string `json:"hook"`
}

func (r Reads) countReads() int { return len(r.Queries) + len(r.Documents) + len(r.Files) }

// checkScopes returns an error if the declarations need a scope that access lacks.
func (d Declarations) checkScopes(access account.Access) error {
	for _, part := range []struct {
		kind          string
		count         int
		requiredScope account.Scope
	}{{"reads", d.Reads.countReads(), account.DataRead}, {"hooks", len(d.Hooks), account.RunsWrite}} {
		if part.count > 0 && !access.Can(part.requiredScope) {
			apiErr := *apierror.ToPublic(access.Require(part.requiredScope))
			apiErr.Message = fmt.Sprintf("the page declares %s, so %s", part.kind, apiErr.Message)
			return &apiErr
		}
	}
	return nil
}

func (d Declarations) checkLimits() error {
	if count := d.Reads.countReads() + len(d.Hooks); count > maxDeclarations {
		return apierror.Limit("the page declares %d reads and hooks; the limit is %d", count, maxDeclarations)
	}
	names := map[string][]string{"declared document": d.Reads.Documents, "declared file": d.Reads.Files}
	size := 0
	for name, sql := range d.Reads.Queries {
		names["declared query"] = append(names["declared query"], name)
		size += len(sql)
	}
	if size > maxDeclaredSQL {
		return apierror.Limit("the page's queries are %d bytes of SQL; the limit is %d KB", size, maxDeclaredSQL>>10)
	}
	for _, declared := range d.Hooks {
		names["declared hook"] = append(names["declared hook"], declared.Hook)
		names["declared hook's workflow"] = append(names["declared hook's workflow"], declared.Workflow)
	}
	for kind, list := range names {
		for _, name := range list {
			if err := assets.CheckName(kind, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Service) checkQueries(ctx context.Context, access account.Access, queries map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		if err := a.CheckSQL(ctx, access, queries[name]); apierror.GetCode(err) != "" {
			apiErr := *apierror.ToPublic(err)
			apiErr.Message = fmt.Sprintf("query %q: %s", name, apiErr.Message)
			return &apiErr
		} else if err != nil {
			return err
		}
	}
	return nil
}
