package web

import (
	"strings"
	"time"

	"croft/web/request"
)

// Close ends the event streams and long polls, which would otherwise block the HTTP server's shutdown.
func (s *Server) Close() { s.stop() }

// streamChanges sends the names of changed workspace and org tables as server-sent events. It sends no data: the browser
// refetches its page, so each page's own authorization applies.
func (s *Server) streamChanges(rc *request.Context) error {
	watch := s.DB.Watch(rc.Access.Workspace())
	defer watch.Close()
	orgWatch := s.DB.Watch(rc.Access.Org())
	defer orgWatch.Close()
	heartbeat := time.NewTicker(request.HeartbeatInterval)
	defer heartbeat.Stop()
	rc.BeginEventStream()

	for message := "retry: 1000"; rc.IsStillMember() && rc.SendEvent(message); {
		var changed, orgChanged <-chan struct{} // nil, and so blocking, until minEventInterval has passed
		throttle := time.After(request.MinEventInterval)
		for message = ""; message == ""; {
			select {
			case <-throttle:
				changed, orgChanged = watch.C, orgWatch.C
			case <-changed:
				message = "data: " + strings.Join(watch.TakeChangedTables(), " ")
			case <-orgChanged:
				message = "data: " + strings.Join(orgWatch.TakeChangedTables(), " ")
			case <-heartbeat.C:
				message = ": heartbeat"
			case <-rc.Request.Context().Done():
				return nil
			case <-rc.Site.Stopped:
				return nil
			}
		}
	}
	return nil
}
