package chat

import (
	"cmp"
	"strings"

	"croft/agent"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/workflow"
	"croft/web/request"
)

func describeSchedule(schedule agent.Schedule) string {
	return workflow.Trigger{Schedule: schedule.Cron, Timezone: schedule.Timezone}.Describe()
}

func (h *Handlers) showSchedules(rc *chatContext) error {
	schedules, err := kv.Read(h.DB, func(tx *kv.Tx) ([]agent.Schedule, error) { return agent.ListSchedules(tx, rc.Access) })
	if err != nil {
		return err
	}
	return rc.renderPage("Schedules", schedulesPage(rc, schedules))
}

// loadSchedule returns the schedule named by the "schedule" parameter, or a new one if that is empty.
func (rc *chatContext) loadSchedule() (agent.Schedule, error) {
	if rc.GetValue("schedule") == "" {
		return agent.Schedule{Cron: "0 8 * * 1-5", Setup: agent.Setup{Mode: agent.Ask}}, nil
	}
	return kv.Read(rc.Site.DB, func(tx *kv.Tx) (agent.Schedule, error) {
		return agent.FindSchedule(tx, rc.Access, request.ParseID(rc.GetValue("schedule")))
	})
}

func (h *Handlers) showSchedule(rc *chatContext) error {
	schedule, err := rc.loadSchedule()
	if err != nil {
		return err
	}
	return h.showScheduleForm(rc, schedule)
}

func (h *Handlers) showScheduleForm(rc *chatContext, schedule agent.Schedule) error {
	sources, err := h.loadSourcesView(rc)
	models, modelsErr := h.Chats.ListModelConnections(rc.Access)
	if err = cmp.Or(err, modelsErr); err != nil {
		return err
	}
	return rc.renderPage("Schedule", schedulePage(rc, schedule, sources, listDefaultModels(models, schedule.Model)))
}

func (h *Handlers) saveSchedule(rc *chatContext) error {
	schedule, err := rc.loadSchedule()
	if err != nil {
		return err
	}
	var sources []agent.Source
	if dir := strings.TrimSpace(rc.GetValue("folder")); dir != "" {
		sources = append(sources, agent.Source{Directory: dir})
	}
	for _, alias := range rc.Request.PostForm["connection"] {
		if alias != "" {
			sources = append(sources, agent.Source{Connection: alias})
		}
	}
	schedule.Setup, schedule.Prompt = rc.readSetup(sources...), rc.GetValue("prompt")
	schedule.Cron, schedule.Timezone = rc.GetValue("cron"), rc.GetValue("timezone")
	if _, err := h.Chats.SaveSchedule(rc.Access, schedule); err != nil {
		rc.Error = apierror.ToPublic(err)
		return h.showScheduleForm(rc, schedule)
	}
	return rc.FinishForm(nil, rc.BuildPath("/chats/schedules"), "Schedule saved")
}

func (h *Handlers) pauseSchedule(rc *chatContext) error {
	schedule, err := rc.loadSchedule()
	if err != nil {
		return err
	}
	schedule.Paused = rc.GetValue("paused") == "true"
	_, err = h.Chats.SaveSchedule(rc.Access, schedule)
	return rc.FinishForm(err, rc.BuildPath("/chats/schedules"), "")
}

func (h *Handlers) deleteSchedule(rc *chatContext) error {
	return rc.FinishForm(h.Chats.DeleteSchedule(rc.Access, request.ParseID(rc.GetValue("schedule"))), rc.BuildPath("/chats/schedules"), "Schedule deleted")
}

func getSourceDirectory(setup agent.Setup) string {
	if len(setup.Sources) == 0 {
		return ""
	}
	return setup.Sources[0].Directory
}
