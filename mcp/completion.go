package mcp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime/query"
	"croft/runtime/workflow"
)

// completeArgument suggests values for the arguments of prompts and of resource templates.
func (s *Server) completeArgument(ctx context.Context, request *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
	var known map[string]string
	if request.Params.Context != nil {
		known = request.Params.Context.Arguments
	}
	argument := request.Params.Argument
	candidates, err := s.listCandidates(oauth.IdentityFrom(ctx), argument.Name, known)
	if err != nil && apierror.GetCode(err) == "" { // a coded error, such as not_found, yields no suggestions
		return nil, newProtocolError("", err)
	}
	matches := []string{}
	for _, candidate := range slices.Compact(candidates) {
		if strings.HasPrefix(strings.ToLower(candidate), strings.ToLower(argument.Value)) {
			matches = append(matches, candidate)
		}
	}
	const maxValues = 100 // the protocol's limit
	return &sdk.CompleteResult{Completion: sdk.CompletionResultDetails{
		Values: matches[:min(len(matches), maxValues)], Total: len(matches), HasMore: len(matches) > maxValues,
	}}, nil
}

func (s *Server) listCandidates(caller account.Identity, argument string, known map[string]string) ([]string, error) {
	if argument == "scope" || argument == "org" || argument == "workspace" {
		scopes, err := s.listWorkspacePaths(caller)
		var found []string
		for _, scope := range scopes {
			if org, workspace, _ := strings.Cut(scope, "/"); known["org"] == "" || known["org"] == org {
				found = append(found, map[string]string{"scope": scope, "org": org, "workspace": workspace}[argument])
			}
		}
		return found, err
	}
	scope := known["scope"]
	if known["workspace"] != "" {
		scope = known["org"] + "/" + known["workspace"]
	}
	access, err := s.openWorkspace(caller, scope)
	if err != nil {
		return nil, err
	}
	return kv.Read(s.DB, func(tx *kv.Tx) ([]string, error) {
		switch argument {
		case "workflow":
			workflows, err := workflow.List(tx, access, "", 0)
			return mapSlice(workflows, func(w workflow.Workflow) string { return w.Name }), err
		case "run", "run_id":
			runs, err := s.Engine.ListRuns(tx, access, query.RunFilter{}, pageSize)
			return mapSlice(runs, func(run query.RunReport) string { return run.ID.String() }), err
		case "stream":
			streams, err := s.Records.ListStreams(tx, access)
			return mapSlice(streams, func(stream records.Stream) string { return stream.Name }), err
		}
		return nil, nil
	})
}

func mapSlice[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}
