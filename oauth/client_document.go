package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
)

// Instead of registering, a client may use the URL of its metadata document as its client_id
// (draft-ietf-oauth-client-id-metadata-document).

const (
	documentTimeout    = 10 * time.Second
	defaultDocumentTTL = 5 * time.Minute // unless its Cache-Control says otherwise
	maxDocumentTTL     = time.Hour
)

type cachedDocument struct {
	client  client
	expires time.Time
}

func isDocumentURL(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func (s *Server) findClient(ctx context.Context, id string) (client, error) {
	if !isDocumentURL(id) || s.http == nil {
		return s.getRegisteredClient(id)
	}
	if cached, _ := s.documents.Get(id); !s.hasExpired(cached.expires) {
		return cached.client, nil
	}
	c, ttl, err := s.fetchDocument(ctx, id)
	if err != nil {
		reason := err.Error()
		if coded, ok := errors.AsType[*apierror.Error](err); ok {
			reason = coded.Message
		}
		return client{}, apierror.New(invalidClient, "the app's metadata document at %.200s cannot be used: %s", id, reason)
	}
	s.documents.Add(id, cachedDocument{client: c, expires: s.clock.Now().Add(ttl)})
	return c, nil
}

func (s *Server) fetchDocument(ctx context.Context, id string) (client, time.Duration, error) {
	if !isValidDocumentURL(id) {
		return client{}, 0, errors.New("the URL needs a path, and must have no user name, fragment or dot segment")
	}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return client{}, 0, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := s.http.Do(request)
	if err != nil { // the error text would reveal details of the server's network
		slog.Warn("client metadata document was not fetched", "url", id, "error", err)
		return client{}, 0, errors.New("it could not be fetched")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return client{}, 0, fmt.Errorf("its server answered %d", response.StatusCode)
	}
	var metadata clientMetadata
	if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxBodyBytes)).Decode(&metadata); err != nil {
		return client{}, 0, newBodyError(invalidClient, "JSON client metadata", err)
	}
	switch {
	case metadata.ID != id:
		return client{}, 0, errors.New("its client_id is not its own URL")
	case metadata.Name == "":
		return client{}, 0, errors.New("it has no client_name")
	case metadata.Secret != "" || strings.HasPrefix(metadata.AuthMethod, "client_secret_"):
		return client{}, 0, errors.New("a public document cannot have a shared secret")
	case cmp.Or(metadata.AuthMethod, "none") != "none" && !slices.Contains(metadata.AuthMethods, "none"),
		len(metadata.AuthMethods) > 0 && !slices.Contains(metadata.AuthMethods, "none"):
		return client{}, 0, errors.New("it must allow the token endpoint authentication method none")
	}
	c, err := metadata.toClient()
	c.ID = id
	return c, parseCacheTTL(response.Header.Get("Cache-Control")), err
}

func isValidDocumentURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxURLLength || u.User != nil || u.Hostname() == "" || len(u.Path) < 2 || strings.Contains(text, "#") {
		return false
	}
	segments := strings.Split(u.Path, "/")
	return !slices.Contains(segments, ".") && !slices.Contains(segments, "..")
}

func parseCacheTTL(cacheControl string) time.Duration {
	ttl := defaultDocumentTTL
	for directive := range strings.SplitSeq(strings.ToLower(cacheControl), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			seconds, _ := strconv.ParseUint(value, 10, 32) // a malformed age means stale
			ttl = min(time.Duration(seconds)*time.Second, maxDocumentTTL)
		}
	}
	return ttl
}
