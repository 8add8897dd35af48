package chat

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"croft/agent"
	"croft/agent/skill"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/web/ui"
)

const maxSkillUploadBytes = 32 * limits.MB

// skillView is one version of a skill, with the list of all versions. The list is empty for a new skill.
type skillView struct {
	skill.Skill
	version  int
	versions []agent.SkillInfo
}

func (h *Handlers) showSkills(rc *chatContext) error {
	skills, err := kv.Read(h.DB, func(tx *kv.Tx) ([]agent.SkillInfo, error) { return agent.ListSkills(tx, rc.Access), nil })
	if err != nil {
		return err
	}
	return rc.renderPage("Skills", skillsPage(rc, skills))
}

func (h *Handlers) loadSkillView(rc *chatContext) (view skillView, err error) {
	if rc.GetValue("name") == "" {
		return view, nil
	}
	err = h.DB.View(func(tx *kv.Tx) error {
		view.versions = agent.ListSkillVersions(tx, rc.Access, rc.GetValue("name"))
		view.version = cmp.Or(rc.GetInt("version"), len(view.versions))
		view.Skill, err = agent.FindSkill(tx, rc.Access, rc.GetValue("name"), view.version)
		return err
	})
	return view, err
}

func (h *Handlers) showSkill(rc *chatContext) error {
	view, err := h.loadSkillView(rc)
	if err != nil {
		return err
	}
	return rc.renderPage(cmp.Or(view.Name, "New skill"), skillPage(rc, view))
}

func (c skillView) getEditorText(rc *chatContext) string {
	switch {
	case rc.Request.Method == http.MethodPost:
		return rc.GetValue("markdown")
	case c.Name == "":
		return "---\nname: \ndescription: \n---\n\n"
	}
	return string(c.Markdown())
}

// saveSkill keeps the files of the version that was edited. A new or changed name must not be in use.
func (h *Handlers) saveSkill(rc *chatContext) error {
	previous, err := h.loadSkillView(rc)
	if err != nil {
		return err
	}
	edited, err := skill.Parse([]byte(strings.ReplaceAll(rc.GetValue("markdown"), "\r\n", "\n")))
	if err != nil {
		return err
	}
	edited.Files = previous.Files
	if strings.EqualFold(edited.Name, previous.Name) {
		err = h.Chats.SaveSkills(rc.Access, edited)
	} else {
		err = h.Chats.CreateSkill(rc.Access, edited)
	}
	return rc.FinishForm(err, rc.BuildQueryPath("/chats/skills/edit", "name", edited.Name), "Saved")
}

func (h *Handlers) deleteSkill(rc *chatContext) error {
	return rc.FinishForm(h.Chats.DeleteSkill(rc.Access, rc.GetValue("name")), rc.BuildPath("/chats/skills"), "Skill deleted")
}

func (h *Handlers) uploadSkills(rc *chatContext) error {
	files, err := rc.receiveFiles()
	if err != nil {
		return err
	}
	skills, err := parseSkills(files)
	if err != nil {
		return err
	} else if len(skills) == 0 {
		return apierror.Invalid("there is no SKILL.md in that")
	}
	return rc.FinishForm(h.Chats.SaveSkills(rc.Access, skills...), rc.BuildPath("/chats/skills"), ui.FormatCount(len(skills), "skill")+" saved")
}

// parseSkills reads skills from one Markdown file, one zip archive, or the files of a directory.
func parseSkills(files []agent.File) ([]skill.Skill, error) {
	var archive []byte
	switch {
	case len(files) == 0:
		return nil, apierror.Invalid("no file came with the form").WithHint("Choose a file or a folder.")
	case len(files) > 1 || strings.Contains(files[0].Name, "/"):
		archive = zipFiles(files)
	case strings.EqualFold(path.Ext(files[0].Name), ".md"):
		parsed, err := skill.Parse(files[0].Data)
		return []skill.Skill{parsed}, err
	default:
		archive = files[0].Data
	}
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, apierror.Invalid("that is neither a Markdown file nor a whole zip archive")
	}
	skills, err := skill.ReadDirectory(reader)
	if err != nil && apierror.GetCode(err) == "" {
		err = apierror.Invalid("the skills cannot be read: %v", err)
	}
	return skills, err
}

// zipFiles packs uploaded files into a zip archive, so that they can be read as an fs.FS.
func zipFiles(files []agent.File) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, file := range files {
		if !fs.ValidPath(file.Name) {
			continue
		}
		if entry, err := writer.CreateHeader(&zip.FileHeader{Name: file.Name}); err == nil {
			_, _ = entry.Write(file.Data) // writing to a bytes.Buffer cannot fail
		}
	}
	_ = writer.Close()
	return archive.Bytes()
}
