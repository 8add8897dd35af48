// Package webapi implements URL, TextDecoder, atob and btoa according to the WHATWG standards. It does no I/O, and does not
// depend on goja.
package webapi

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/nlnwa/whatwg-url/url"
	"golang.org/x/text/encoding/unicode"
)

// Fields are the properties of a JavaScript URL.
type Fields map[string]string

// ParseURL returns nil for an invalid URL.
func ParseURL(text string, base *string) Fields {
	parse := url.Parse
	if base != nil {
		parsed, err := url.Parse(*base)
		if err != nil {
			return nil
		}
		parse = parsed.Parse
	}
	if parsed, err := parse(text); err == nil {
		return getURLFields(parsed)
	}
	return nil
}

var setters = map[string]func(*url.Url, string){
	"protocol": (*url.Url).SetProtocol, "username": (*url.Url).SetUsername, "password": (*url.Url).SetPassword,
	"host": (*url.Url).SetHost, "hostname": (*url.Url).SetHostname, "port": (*url.Url).SetPort,
	"pathname": (*url.Url).SetPathname, "search": (*url.Url).SetSearch, "hash": (*url.Url).SetHash,
}

// SetURLField ignores a value that the field cannot have, as JavaScript does.
func SetURLField(href, field, value string) (Fields, error) {
	parsed, err := url.Parse(href)
	if err != nil {
		return nil, err
	}
	if set := setters[field]; set != nil {
		set(parsed, value)
	}
	return getURLFields(parsed), nil
}

func getURLFields(u *url.Url) Fields {
	origin := "null"
	if u.IsSpecialScheme() && u.Scheme() != "file" {
		origin = u.Protocol() + "//" + u.Host()
	}
	return Fields{
		"href": u.Href(false), "origin": origin, "protocol": u.Protocol(), "username": u.Username(), "password": u.Password(),
		"host": u.Host(), "hostname": u.Hostname(), "port": u.Port(), "pathname": u.Pathname(), "search": u.Search(), "hash": u.Hash(),
	}
}

// ParseQuery returns a query's names and values in order. net/url would lose the order, and refuse a stray %.
func ParseQuery(query string) [][2]string {
	pairs := [][2]string{}
	for pair := range strings.SplitSeq(strings.TrimPrefix(query, "?"), "&") {
		if name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "="); pair != "" {
			pairs = append(pairs, [2]string{unescape(name), unescape(value)})
		}
	}
	return pairs
}

var escapes = regexp.MustCompile(`(%[[:xdigit:]]{2})+`)

func unescape(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		bytes, _ := hex.DecodeString(strings.ReplaceAll(run, "%", "")) // the pattern has checked it
		decoded, _ := unicode.UTF8.NewDecoder().Bytes(bytes)           // which replaces what is not UTF-8
		return string(decoded)
	})
}
