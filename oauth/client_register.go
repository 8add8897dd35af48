package oauth

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Anyone may register, so an unapproved registration is deleted after this many newer ones.
const maxUnapprovedClients = 5000

type registrationEntry struct {
	Number int64  `cbor:"Number"`
	ID     string `cbor:"ID"`
}

var recentRegistrations = kv.NewTable[registrationEntry]("oauth_new_clients") // by number

// handleRegister is the endpoint of RFC 7591.
func (s *Server) handleRegister(r *http.Request) (object, error) {
	var metadata clientMetadata
	if err := json.NewDecoder(r.Body).Decode(&metadata); err != nil {
		return nil, newBodyError(invalidClientMetadata, "JSON client metadata", err)
	}
	c, err := metadata.toClient()
	if err != nil {
		return nil, err
	}
	method := cmp.Or(metadata.AuthMethod, "client_secret_basic") // the RFC's default
	if !slices.Contains(authMethods, method) {
		return nil, apierror.New(invalidClientMetadata, "token_endpoint_auth_method must be one of %s; got %.40q", strings.Join(authMethods, ", "), method)
	}
	c.ID, c.Expires = uuid.NewString(), s.clock.Now().Add(unusedClientLifetime)
	result := object{
		"client_id": c.ID, "client_id_issued_at": s.clock.Now().Unix(), "client_name": c.Name, "redirect_uris": c.Redirects,
		"grant_types": grantTypes, "response_types": []string{"code"}, "token_endpoint_auth_method": method,
	}
	if method != "none" {
		secret := account.NewSecret("croft_client_")
		c.Secret, result["client_secret"], result["client_secret_expires_at"] = account.HashSecret(secret), secret, 0
	}
	return result, s.db.Update(func(tx *kv.Tx) error {
		addClient(tx, c)
		return nil
	})
}

func addClient(tx *kv.Tx, c client) {
	clients.Put(tx, kv.Text(c.ID), c)
	var number int64
	for _, newest := range recentRegistrations.ScanBack(tx, nil, nil) {
		number = newest.Number + 1
		break
	}
	recentRegistrations.Put(tx, kv.Key(nil).Int(number), registrationEntry{Number: number, ID: c.ID})
	if number < maxUnapprovedClients {
		return
	}
	key := kv.Key(nil).Int(number - maxUnapprovedClients)
	oldest, _ := recentRegistrations.Get(tx, key)
	recentRegistrations.Delete(tx, key)
	if old, _ := clients.Get(tx, kv.Text(oldest.ID)); !old.Used {
		clients.Delete(tx, kv.Text(oldest.ID))
	}
}
