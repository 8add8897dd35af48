package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/internal/mail"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// Incident is a failure, or a run in doubt. Its JSON is the input of an on_failure workflow.
type Incident struct {
	Workflow string           `json:"workflow"`
	Run      uuid.UUID        `json:"run_id,omitzero"`
	Status   store.Status     `json:"status"`
	Error    *sandbox.Failure `json:"error"`
	URL      string           `json:"url"`
	// Hook is the name to answer, for a run in doubt.
	Hook string `json:"hook,omitempty"`

	WorkflowID uuid.UUID `json:"-"`
}

const (
	reportInterval   = time.Hour
	maxDigestEntries = 50
)

// lastReports holds the due time of the latest mail to a workflow's author about failures, and about doubts.
var lastReports = kv.NewWorkspaceTable[instant.Instant]("run_reports")

// MailAuthor sends the workflow's author at most one mail about failures, and one about
// doubts, in each reportInterval. The incidents in between are listed in the next mail.
func (n *Notifier) MailAuthor(tx *kv.Tx, access account.Access, incident Incident, postscript string) {
	subject, status := incident.Workflow+" failed", store.Failed
	if incident.Status == store.InDoubt {
		subject, status = incident.Workflow+" needs your decision", store.InDoubt
	}
	w, err := workflow.FindByID(tx, access, incident.WorkflowID)
	if err != nil || w.Author == "" {
		return
	}
	failure, location := incident.Error, ""
	if failure.File != "" {
		location = fmt.Sprintf("\nat %s, line %d", failure.File, failure.Line)
	}
	entry := fmt.Sprintf("%.2000s (%s)%s\n\n%s\n\n%s", failure.Message, failure.Code, location, incident.URL, postscript)
	message := mail.Message{To: []string{w.Author}, Subject: subject}

	key, now := kv.ID(access.Workspace()).ID(incident.WorkflowID).Text(string(status)), n.now()
	due, _ := lastReports.Get(tx, key)
	if wasClockSetBack := due > now.Add(reportInterval); due.Add(reportInterval) <= now || wasClockSetBack {
		lastReports.Put(tx, key, now)
		message.Text = entry + "You get at most one such mail an hour for this workflow. The next one lists what happens until then.\n"
		n.Queue(tx, access.Workspace(), message)
		return
	}
	if due <= now {
		due = due.Add(reportInterval)
		lastReports.Put(tx, key, due)
	}
	n.addToDigest(tx, notice{ID: uuid.NewSHA1(uuid.Nil, key), Workspace: access.Workspace(), Due: due, Message: message}, entry)
}

// addToDigest appends an entry to the stored notice with the id and due time of digest, or else to digest itself.
func (n *Notifier) addToDigest(tx *kv.Tx, digest notice, entry string) {
	if stored, found := notices.Get(tx, digest.key()); found {
		digest = stored
	}
	switch {
	case slices.Contains(digest.Entries, entry): // a poll that fails in the same way each time
		return
	case len(digest.Entries) < maxDigestEntries:
		digest.Entries = append(digest.Entries, entry)
	default:
		digest.OmittedCount++
	}
	n.putNotice(tx, digest)
}

func formatDigest(digest notice) string {
	text := "Since the last mail about this workflow:\n\n" + strings.Join(digest.Entries, "")
	if digest.OmittedCount > 0 {
		text += fmt.Sprintf("The workflow's list of runs has %d more.\n", digest.OmittedCount)
	}
	return text
}
