// Package mail composes mail and sends it to an SMTP server. It does not authorize recipients, and never retries.
package mail

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"croft/internal/loopback"
)

// How a connection is protected.
const (
	// TLSStart requires STARTTLS. It is the default, except on port 465 and on loopback.
	TLSStart = "starttls"
	// TLSImplicit uses TLS from the first byte.
	TLSImplicit = "implicit"
	// TLSNone sends everything, the password too, in the clear.
	TLSNone = "none"
)

// Config describes an SMTP server. Host is required, and so is From unless it can be inferred.
type Config struct {
	Host               string
	Port               int
	Username, Password string
	From               string
	TLS                string
	// Roots replaces the system's certificate authorities.
	Roots *x509.CertPool
	// Dial replaces the plain TCP dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Mailer sends through one server. It is safe for concurrent use.
type Mailer struct{ config Config }

// Parse makes a mailer from smtp://user:password@host:port?from=address&tls=mode, or smtps://.
func Parse(text string) (*Mailer, error) {
	config, err := ParseConfig(text)
	if err != nil {
		return nil, err
	}
	return New(config)
}

// ParseConfig reads the URL that Parse takes. Its errors never quote the URL, which holds a password.
func ParseConfig(text string) (Config, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "smtp" && parsed.Scheme != "smtps") || parsed.Fragment != "" || len(parsed.Path) > 1 {
		return Config{}, errors.New("the SMTP URL must look like smtp://user:password@host:587?from=croft@example.com, or start with smtps://; percent-encode any / ? # or % in the password")
	}
	// A + in an address is a +, not a space.
	query, err := url.ParseQuery(strings.ReplaceAll(parsed.RawQuery, "+", "%2B"))
	config := Config{Host: parsed.Hostname(), Username: parsed.User.Username(), From: query.Get("from"), TLS: query.Get("tls")}
	query.Del("from")
	query.Del("tls")
	if err != nil || len(query) > 0 {
		return Config{}, errors.New("the SMTP URL takes only the options from and tls")
	}
	config.Password, _ = parsed.User.Password()
	config.Port, _ = strconv.Atoi(parsed.Port())
	if parsed.Scheme == "smtps" {
		config.TLS = TLSImplicit
	}
	return config, nil
}

// New checks config and fills in its defaults. An error starts with the name of the wrong field.
func New(config Config) (*Mailer, error) {
	if _, err := netip.ParseAddr(config.Host); err != nil && (config.Host == "" || strings.ContainsAny(config.Host, ":/@ ")) {
		return nil, errors.New("host must be a bare host name, such as smtp.example.com")
	}
	local := loopback.IsHost(config.Host)
	switch {
	case config.TLS != "":
	case config.Port == 465:
		config.TLS = TLSImplicit
	case local:
		config.TLS = TLSNone
	default:
		config.TLS = TLSStart
	}
	defaultPort, known := map[string]int{TLSStart: 587, TLSImplicit: 465, TLSNone: 25}[config.TLS]
	if !known {
		return nil, fmt.Errorf("tls must be %s, %s or %s", TLSStart, TLSImplicit, TLSNone)
	}
	if config.Port = cmp.Or(config.Port, defaultPort); config.Port < 1 || config.Port > 65535 {
		return nil, errors.New("port must be between 1 and 65535")
	}
	if config.From == "" && strings.Contains(config.Username, "@") {
		config.From = config.Username
	} else if config.From == "" && local {
		config.From = "Croft <croft@localhost>"
	}
	if from, err := ParseAddresses(config.From); err != nil || len(from) != 1 {
		return nil, errors.New("from must be the sender's address, such as croft@example.com")
	}
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	return &Mailer{config}, nil
}

// Server returns the host and port that the mailer connects to.
func (m *Mailer) Server() (host string, port int) { return m.config.Host, m.config.Port }

// Password returns the password, so that the caller can redact it from errors that quote the server.
func (m *Mailer) Password() string { return m.config.Password }
