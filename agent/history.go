package agent

import (
	"fmt"
	"time"

	"croft/agent/model"
	"croft/kv"
)

// history selects the messages that are sent to the model. Within an epoch the request is append-only, because a thinking
// block's signature covers everything before it.
type history struct {
	Epoch int `cbor:"Epoch"`
	// FirstUnsummarized and LastReply are message numbers.
	FirstUnsummarized int `cbor:"From"`
	LastReply         int `cbor:"Answered"`
	// Mode and Date are the values last sent to the model.
	Mode Mode   `cbor:"Mode"`
	Date string `cbor:"Date"`
}

// addPendingNotes appends the queued notes, and one for the model if the mode or the date has changed.
func (s *Service) addPendingNotes(tx *kv.Tx, chat *Chat) {
	lastSent, date := &chat.History, s.Clock.Now().UTC().Format("Monday, "+time.DateOnly)
	if lastSent.Mode != chat.Turn.Mode || lastSent.Date != date {
		lastSent.Mode, lastSent.Date = chat.Turn.Mode, date
		s.appendMessage(tx, chat, Message{Role: Note, Hidden: true, Text: fmt.Sprintf("Today is %s (UTC). %s", date, modeNotes[lastSent.Mode])})
	}
	for _, m := range chat.dequeue(tx, false) {
		s.appendMessage(tx, chat, m)
	}
}

// buildModelMessages converts the messages up to number last into the model's input.
func (c *Chat) buildModelMessages(tx *kv.Tx, summary string, last int) (converted []model.Message) {
	if summary != "" {
		converted = append(converted, model.Message{Text: summary})
	}
	for _, m := range c.listMessagesFrom(tx, c.History.FirstUnsummarized) {
		switch {
		case m.Number > last:
		case m.Role == Assistant:
			converted = append(converted, c.convertReply(tx, m))
		case m.Withheld:
		case m.Role == Person:
			converted = append(converted, c.convertUserMessage(tx, m))
		case m.Role == Note:
			converted = append(converted, model.Message{Text: "<croft-note>" + m.Text + "</croft-note>"})
		case m.Role == Instructions:
			converted = append(converted, model.Message{Text: m.formatSkill()})
		}
	}
	return converted
}

func (m Message) formatSkill() string {
	return fmt.Sprintf("<skill name=%q>\n%s\n</skill>", m.Name, m.Text)
}

func (c *Chat) convertUserMessage(tx *kv.Tx, m Message) model.Message {
	converted := model.Message{Media: c.loadMedia(tx, m.Attachments)}
	for _, file := range m.Attachments {
		if file.IsText() {
			converted.Text += fmt.Sprintf("<attachment name=%q>\n%s\n</attachment>\n\n", file.Name, c.loadBlob(tx, file))
		} else {
			converted.Text += fmt.Sprintf("<attachment name=%q/>\n\n", file.Name)
		}
	}
	converted.Text += m.Text
	return converted
}

func (c *Chat) convertReply(tx *kv.Tx, m Message) model.Message {
	converted, current := model.Message{Assistant: true, Text: m.Text}, m.Epoch == c.History.Epoch
	if current {
		converted.Blocks = m.Blocks
	}
	for _, call := range m.Calls {
		modelCall := model.Call{ID: call.ID, Tool: sanitizeToolName(call.Tool), Input: call.Input, Result: call.Result, Failed: call.State != Done}
		if !current || call.ID == "" { // another server's ids may be duplicates, or invalid for this one
			modelCall.ID = fmt.Sprintf("call_%d_%d", m.Number, call.Index)
		}
		if !m.Withheld {
			modelCall.Media = c.loadMedia(tx, call.Media)
		}
		converted.Calls = append(converted.Calls, modelCall)
	}
	return converted
}

func (c *Chat) loadMedia(tx *kv.Tx, files []Blob) (media []model.Media) {
	for _, file := range files {
		if file.isMedia() {
			media = append(media, model.Media{Name: file.Name, Type: file.Type, Data: c.loadBlob(tx, file)})
		}
	}
	return media
}
