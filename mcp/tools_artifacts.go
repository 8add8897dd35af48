package mcp

import (
	"bytes"
	"encoding/json"
	"strconv"

	"croft/assets/artifact"
	"croft/internal/apierror"
	"croft/oauth/account"
)

const (
	readsShape = `{"queries": {"name": "SELECT …"}, "documents": ["name"], "files": ["name"]}`
	hooksShape = `[{"workflow": "refunds", "hook": "approve"}]`
)

var (
	artifactID        = newRequiredArgument("artifact_id", stringType, "The artifact's id.")
	visibilityType    = argumentType{map[string]any{"type": "string", "enum": []artifact.Visibility{artifact.ForMembers, artifact.ByLink}}, stringType.firstBytes, stringType.description}
	listPageArguments = func(newArgument func(string, argumentType, string) argument) []argument {
		return []argument{
			newArgument("title", stringType, "Shown above the page."),
			newArgument("html", stringType, "The whole page, up to 5 MB, with its CSS and JavaScript inline."),
			newOptionalArgument("reads", objectType, "All that the page may read: "+readsShape+". Needs data:read."),
			newOptionalArgument("hooks", objectArrayType, "All that it may answer: "+hooksShape+". Needs runs:write."),
			newOptionalArgument("visibility", visibilityType, `"members" (at first), or "link", which adds a share_url that lets anyone who has it use the page.`),
		}
	}
)

var artifactTools = []*tool{
	{
		name: "artifact_create", title: "Publish a page", requiredScope: account.ArtifactsWrite,
		description: `Publishes one self-contained HTML page, such as a dashboard or an approval queue, and gives its url. ` +
			`The page has no network, so no CDN, web font or remote image: draw charts with SVG or canvas. It gets live data from the global croft, ` +
			`and only what reads and hooks declare: await croft.query(name, params?) gives {columns, rows}, croft.data(name) a document's value, ` +
			`croft.file(name) a Blob, and croft.hooks() [{run_id, hook, prompt, schema}]. croft.resume(run_id, hook, value), called from a click, answers one. ` +
			`croft.onchange(fn) calls fn when any of that changes. See Pages in croft://sdk/reference.`,
		arguments: listPageArguments(newRequiredArgument),
		run: func(s *Server, c *toolCall) (any, error) {
			change, err := c.readArtifactChange()
			if err != nil {
				return nil, err
			}
			return buildArtifactResult(s.Artifacts.Create(c.ctx, c.access, change))
		},
	},
	{
		name: "artifact_update", title: "Change a page", requiredScope: account.ArtifactsWrite, hints: destructive,
		description: `Changes a page at the same url. Each argument that you give replaces that part whole, and the rest stays. ` +
			`New content is a new version, live at once. croft://{org}/{workspace}/artifacts/{id} has the source and the versions.`,
		arguments: append(append([]argument{artifactID}, listPageArguments(newOptionalArgument)...),
			newOptionalArgument("restore_version", numberType, "Bring back this version's title, html, reads and hooks."),
			newOptionalArgument("rotate_link", booleanType, "True replaces the share_url, and the old one stops working."),
			newOptionalArgument("expected_hash", stringType, "Fail with conflict unless the artifact still has this hash."),
		),
		run: func(s *Server, c *toolCall) (any, error) {
			change, err := c.readArtifactChange()
			if err != nil {
				return nil, err
			}
			return buildArtifactResult(s.Artifacts.Update(c.ctx, c.access, c.getString("artifact_id"), change))
		},
	},
	{
		name: "artifact_delete", title: "Delete a page", requiredScope: account.ArtifactsWrite, hints: destructive,
		description: "Deletes a page and all its versions, for good. Its URLs stop working.",
		arguments:   []argument{artifactID},
		run: func(s *Server, c *toolCall) (any, error) {
			return map[string]bool{"deleted": true}, s.Artifacts.Delete(c.access, c.getString("artifact_id"))
		},
	},
}

func (c *toolCall) readArtifactChange() (change artifact.Change, err error) {
	change.Visibility, change.RotateLink, change.ExpectedHash = artifact.Visibility(c.getString("visibility")), c.getBool("rotate_link"), c.getString("expected_hash")
	if c.hasArgument("title") {
		change.Title = new(c.getString("title"))
	}
	if c.hasArgument("html") {
		change.HTML = new(c.getString("html"))
	}
	if c.hasArgument("restore_version") {
		if change.Restore, err = strconv.Atoi(string(c.arguments["restore_version"])); err != nil || change.Restore < 1 {
			return change, apierror.Invalid("restore_version must be a version's number, such as 1, got %.40s", c.arguments["restore_version"])
		}
	}
	if err := c.decodeStrict("reads", readsShape, &change.Reads); err != nil {
		return change, err
	}
	return change, c.decodeStrict("hooks", hooksShape, &change.Hooks)
}

// decodeStrict decodes an argument, if it is present, and rejects fields that into does not have.
func (a arguments) decodeStrict(name, shape string, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(a[name]))
	decoder.DisallowUnknownFields()
	if a.hasArgument(name) && decoder.Decode(into) != nil {
		return apierror.Invalid("%s has an unknown field or a wrong type, got %.60s", name, a[name]).WithHint("Write it as %s.", shape)
	}
	return nil
}

func buildArtifactResult(stored artifact.Artifact, err error) (any, error) {
	result := map[string]any{
		"artifact_id": stored.ID, "url": stored.URL, "version": stored.Version, "hash": stored.Hash, "visibility": stored.Visibility,
	}
	if stored.ShareURL != "" {
		result["share_url"] = stored.ShareURL
	}
	return result, err
}
