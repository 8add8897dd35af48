package artifact

import (
	"cmp"

	"github.com/a-h/templ"

	"croft/assets/artifact"
	"croft/internal/apierror"
	"croft/kv"
	"croft/web/request"
	"croft/web/ui"
)

const previewsPerPage = 12

func (h *Handlers) showArtifacts(rc *request.Context) error {
	list, err := kv.Read(h.DB, func(tx *kv.Tx) ([]artifact.Artifact, error) {
		return h.Artifacts.List(tx, rc.Access, rc.GetValue("after"), previewsPerPage+1)
	})
	if err != nil {
		return err
	}
	list, next := ui.SplitPage(list, previewsPerPage, func(a artifact.Artifact) string { return a.ID.String() })
	rc.AllowFrames()
	return ui.RenderPage(rc, "Artifacts", artifactsPage(rc, list, next))
}

func (h *Handlers) showVersionInfos(rc *request.Context) error {
	var previewed artifact.VersionInfo
	content, err := kv.Read(h.DB, func(tx *kv.Tx) (templ.Component, error) {
		id := rc.Request.PathValue("id")
		a, err := h.Artifacts.Get(tx, rc.Access, id)
		if err != nil {
			return nil, err
		}
		if previewed, _, err = h.Artifacts.GetSource(tx, rc.Access, id, rc.GetInt("version")); err != nil {
			return nil, err
		}
		from := min(rc.GetInt("from"), a.Version)
		versions, err := h.Artifacts.ListVersions(tx, rc.Access, id, a.Version-from+1, ui.VersionsPerPage)
		return artifactPage(rc, a, previewed, versions, from), err
	})
	if err != nil {
		return err
	}
	rc.AllowFrames()
	return ui.RenderPage(rc, previewed.Title, content)
}

func (h *Handlers) sendPreview(rc *request.Context) error {
	html, err := kv.Read(h.DB, func(tx *kv.Tx) (string, error) {
		_, html, err := h.Artifacts.GetSource(tx, rc.Access, rc.Request.PathValue("id"), rc.GetInt("n"))
		return html, err
	})
	if err != nil {
		return err
	}
	return rc.SendPreview(html, rc.BuildArtifactPath(rc.GetID(), "/versions"))
}

func (h *Handlers) changeArtifact(rc *request.Context, change artifact.Change, notice string) error {
	_, err := h.Artifacts.Update(rc.Request.Context(), rc.Access, rc.Request.PathValue("id"), change)
	return rc.FinishForm(err, rc.BuildArtifactPath(rc.GetID(), "/versions"), notice)
}

func (h *Handlers) restoreArtifact(rc *request.Context) error {
	if rc.GetInt("n") == 0 {
		return apierror.NewNotFound()
	}
	return h.changeArtifact(rc, artifact.Change{Restore: rc.GetInt("n"), ExpectedHash: rc.GetValue("hash")}, "Version restored")
}

func (h *Handlers) shareArtifact(rc *request.Context) error {
	visibility := cmp.Or(artifact.Visibility(rc.GetValue("with")), artifact.ForMembers)
	return h.changeArtifact(rc, artifact.Change{Visibility: visibility}, "Sharing changed")
}

func (h *Handlers) rotateArtifactLink(rc *request.Context) error {
	return h.changeArtifact(rc, artifact.Change{RotateLink: true}, "Link replaced")
}

func (h *Handlers) deleteArtifact(rc *request.Context) error {
	return rc.FinishForm(h.Artifacts.Delete(rc.Access, rc.Request.PathValue("id")), rc.BuildPath("/artifacts"), "Artifact deleted")
}

// describeDeclarations summarizes the data and hooks that an artifact exposes to its viewers.
func describeDeclarations(d artifact.Declarations) string {
	reads := len(d.Reads.Queries) + len(d.Reads.Documents) + len(d.Reads.Files)
	summary := "It reads none of the workspace's data"
	if reads > 0 {
		summary = "It reads " + ui.FormatCount(reads, "source") + " of the workspace's data"
	}
	if len(d.Hooks) > 0 {
		summary += ", and can answer " + ui.FormatCount(len(d.Hooks), "hook")
	}
	return summary + "."
}
