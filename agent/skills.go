package agent

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/agent/skill"
	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
)

// SkillInfo describes one version of a workspace's skill.
type SkillInfo struct {
	Name        string          `cbor:"Name"`
	Description string          `cbor:"Description"`
	Version     int             `cbor:"Version"`
	By          account.Actor   `cbor:"By"`
	At          instant.Instant `cbor:"At"`
}

var (
	// skillInfos has a row per version, and latestSkills a row per name.
	skillInfos   = kv.NewWorkspaceTable[SkillInfo]("skill_versions")
	latestSkills = kv.NewWorkspaceTable[SkillInfo]("skills")
	skillBodies  = kv.NewWorkspaceTable[skill.Skill]("skill_bodies")
)

func skillKey(workspace uuid.UUID, name string) kv.Key {
	return kv.ID(workspace).Text(strings.ToLower(name))
}

// getLatestSkill returns the zero Skill if name is not found.
func getLatestSkill(tx *kv.Tx, workspace uuid.UUID, name string) skill.Skill {
	info, _ := latestSkills.Get(tx, skillKey(workspace, name))
	found, _ := skillBodies.Get(tx, skillKey(workspace, name).Int(int64(info.Version)))
	return found
}

// ListSkills returns the workspace's skills, sorted by name.
func ListSkills(tx *kv.Tx, access account.Access) []SkillInfo {
	return latestSkills.ListRows(tx, kv.ID(access.Workspace()))
}

// ListSkillVersions returns a skill's versions, oldest first.
func ListSkillVersions(tx *kv.Tx, access account.Access, name string) []SkillInfo {
	return skillInfos.ListRows(tx, skillKey(access.Workspace(), name))
}

// FindSkill returns one version of a skill, or a not_found error.
func FindSkill(tx *kv.Tx, access account.Access, name string, version int) (skill.Skill, error) {
	found, exists := skillBodies.Get(tx, skillKey(access.Workspace(), name).Int(int64(max(version, 0))))
	if !exists {
		return found, apierror.NewNotFound()
	}
	return found, nil
}

// SaveSkills stores each parsed skill as a new version, unless it equals the latest version.
func (s *Service) SaveSkills(access account.Access, skills ...skill.Skill) error {
	if _, err := getOwnerKey(access); err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error {
		for _, each := range skills {
			if each.Name == "" {
				return errSkillWithoutName
			}
			s.saveSkill(tx, access, each)
		}
		return nil
	})
}

// CreateSkill stores the first version of a skill. It returns a conflict if the workspace has a skill of that name.
func (s *Service) CreateSkill(access account.Access, created skill.Skill) error {
	if _, err := getOwnerKey(access); err != nil {
		return err
	}
	if created.Name == "" {
		return errSkillWithoutName
	}
	return s.DB.Update(func(tx *kv.Tx) error {
		if existing, found := latestSkills.Get(tx, skillKey(access.Workspace(), created.Name)); found {
			return apierror.New(apierror.Conflict, "this workspace already has a skill named %q", existing.Name).WithHint("Choose another name, or edit that skill.")
		}
		s.saveSkill(tx, access, created)
		return nil
	})
}

var errSkillWithoutName = apierror.Invalid("a skill needs a name")

func (s *Service) saveSkill(tx *kv.Tx, access account.Access, next skill.Skill) {
	key, last := skillKey(access.Workspace(), next.Name), getLatestSkill(tx, access.Workspace(), next.Name)
	if last.Name == next.Name && last.Description == next.Description && last.Body == next.Body && maps.EqualFunc(last.Files, next.Files, bytes.Equal) {
		return
	}
	info, _ := latestSkills.Get(tx, key)
	info = SkillInfo{Name: next.Name, Description: next.Description, Version: info.Version + 1, By: access.Actor(), At: s.now()}
	tx.RequireSpace(access.Workspace())
	latestSkills.Put(tx, key, info)
	skillInfos.Put(tx, key.Int(int64(info.Version)), info)
	skillBodies.Put(tx, key.Int(int64(info.Version)), next)
}

// DeleteSkill removes every version. Chats that have loaded it keep its text.
func (s *Service) DeleteSkill(access account.Access, name string) error {
	if _, err := getOwnerKey(access); err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error {
		key := skillKey(access.Workspace(), name)
		latestSkills.Delete(tx, key)
		skillInfos.DeletePrefix(tx, key)
		skillBodies.DeletePrefix(tx, key)
		return nil
	})
}

func (s *Service) loadSkill(tx *kv.Tx, chat *Chat, name string) error {
	found := getLatestSkill(tx, chat.Workspace, name)
	if found.Name == "" {
		var names []string
		for _, info := range latestSkills.Scan(tx, kv.ID(chat.Workspace)) {
			names = append(names, info.Name)
		}
		missing := apierror.New(apierror.NotFound, "this workspace has no skill %.80q", name)
		if len(names) == 0 {
			return missing.WithHint("Add one on the Skills page.")
		}
		return missing.WithHint("It has %s.", formatList(names))
	}
	text := found.Body
	if len(found.Files) > 0 {
		text += "\n\nIts files, for read_skill_file: " + strings.Join(slices.Sorted(maps.Keys(found.Files)), ", ")
	}
	s.appendOrQueue(tx, chat, Message{Role: Instructions, Name: found.Name, Text: text})
	return nil
}
