package agent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/trigger"
)

// Schedule starts a new chat as its author at each tick of a cron expression.
type Schedule struct {
	// Ref.ID is zero until the schedule is saved.
	Ref
	Setup
	Prompt   string `cbor:"Prompt"`
	Cron     string `cbor:"Cron"`
	Timezone string `cbor:"Timezone"`
	Paused   bool   `cbor:"Paused"`
	// LastChatID is the chat that it started last. Ticks are skipped while that chat has a turn in progress.
	LastChatID uuid.UUID `cbor:"Last"`
	// Next is filled in by ListSchedules.
	Next instant.Instant `cbor:"-"`
}

var schedules = kv.NewWorkspaceTable[Schedule]("chat_schedules")

func scheduleKey(workspace, id uuid.UUID) kv.Key { return kv.ID(workspace).ID(id) }

// ListSchedules returns the caller's schedules, oldest first.
func ListSchedules(tx *kv.Tx, access account.Access) ([]Schedule, error) {
	if _, err := getOwnerKey(access); err != nil {
		return nil, err
	}
	ownSchedules := slices.DeleteFunc(schedules.ListRows(tx, kv.ID(access.Workspace())), func(s Schedule) bool { return s.Author != access.Actor().Person })
	for i, s := range ownSchedules {
		ownSchedules[i].Next = trigger.GetJobDueTime(tx, s.Workspace, s.ID)
	}
	return ownSchedules, nil
}

// FindSchedule returns one of the caller's schedules, or a not_found error.
func FindSchedule(tx *kv.Tx, access account.Access, id uuid.UUID) (Schedule, error) {
	ownSchedules, err := ListSchedules(tx, access)
	if i := slices.IndexFunc(ownSchedules, func(s Schedule) bool { return s.ID == id }); i >= 0 {
		return ownSchedules[i], nil
	}
	return Schedule{}, cmp.Or[error](err, apierror.NewNotFound())
}

// SaveSchedule creates a schedule, or replaces the caller's schedule with that ID.
func (s *Service) SaveSchedule(access account.Access, schedule Schedule) (_ Schedule, err error) {
	if !schedule.Paused { // a schedule can be paused even if its directory no longer exists
		if schedule.Setup, err = s.checkSetup(access, schedule.Setup); err != nil {
			return schedule, err
		}
	} else if _, err := getOwnerKey(access); err != nil {
		return schedule, err
	}
	input, err := MessageInput{Text: schedule.Prompt}.validate()
	if err != nil {
		return schedule, err
	}
	return kv.Write(s.DB, func(tx *kv.Tx) (Schedule, error) {
		var old Schedule
		if schedule.ID != uuid.Nil {
			if old, err = FindSchedule(tx, access, schedule.ID); err != nil {
				return schedule, err
			}
		}
		schedule.Ref, schedule.LastChatID = Ref{access.Workspace(), access.Actor().Person, cmp.Or(schedule.ID, kv.NewID())}, old.LastChatID
		schedule.Prompt, schedule.Cron, schedule.Timezone = input.Text, strings.TrimSpace(schedule.Cron), cmp.Or(strings.TrimSpace(schedule.Timezone), "UTC")
		if err := s.Triggers.ArmJob(tx, s.Schedules(), schedule.Workspace, schedule.ID, schedule.Cron, schedule.Timezone); err != nil {
			return schedule, apierror.Invalid("the schedule cannot be read: %v", err).WithHint("Write five fields, such as 0 8 * * 1-5, and a zone such as Europe/Stockholm.")
		}
		if schedule.Paused {
			trigger.ForgetJob(tx, schedule.Workspace, schedule.ID)
		}
		schedules.Put(tx, scheduleKey(schedule.Workspace, schedule.ID), schedule)
		return schedule, nil
	})
}

// DeleteSchedule deletes a schedule, but not the chats that it started.
func (s *Service) DeleteSchedule(access account.Access, id uuid.UUID) error {
	return s.DB.Update(func(tx *kv.Tx) error {
		schedule, err := FindSchedule(tx, access, id)
		if err == nil {
			removeSchedule(tx, schedule)
		}
		return err
	})
}

func removeSchedule(tx *kv.Tx, schedule Schedule) {
	trigger.ForgetJob(tx, schedule.Workspace, schedule.ID)
	schedules.Delete(tx, scheduleKey(schedule.Workspace, schedule.ID))
}

type scheduledChats struct{ *Service }

func (scheduledChats) Name() string { return "chat" }

func (s scheduledChats) Tick(tx *kv.Tx, workspace, id uuid.UUID) {
	schedule, _ := schedules.Get(tx, scheduleKey(workspace, id))
	if _, err := account.ForChat(tx, workspace, schedule.Author); err != nil {
		return
	}
	if last, _ := chats.Get(tx, schedule.ownerKey().ID(schedule.LastChatID)); last.Turn != nil {
		return
	}
	chat := s.newChat(tx, workspace, schedule.Author, schedule.Setup)
	if err := s.send(tx, &chat, MessageInput{Text: schedule.Prompt}); err != nil { // for example, its skill was deleted
		failure := apierror.ToPublic(err)
		chat.Title, chat.Unread = toSingleLine(schedule.Prompt, 60), true
		s.appendMessage(tx, &chat, Message{Role: Notice, Text: failure.Message, Error: failure})
	}
	chats.Put(tx, chat.key(), chat)
	schedule.LastChatID = chat.ID
	schedules.Put(tx, scheduleKey(workspace, id), schedule)
}
