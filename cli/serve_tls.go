package cli

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
)

type tlsFlags struct {
	TLS           bool   `name:"tls" help:"Serve HTTPS, with a certificate for --url from Let's Encrypt, whose terms this accepts."`
	ACMEEmail     string `name:"acme-email" placeholder:"ADDRESS" help:"A contact address for the certificate authority."`
	ACMEDirectory string `name:"acme-directory" placeholder:"URL" default:"https://acme-v02.api.letsencrypt.org/directory" help:"The ACME directory of another certificate authority."`
}

// certificateManager obtains and renews the public host's certificate. It uses the TLS-ALPN challenge, so it needs only port
// 443.
type certificateManager struct {
	manager *autocert.Manager
	host    string
}

func (f tlsFlags) newCertificateManager(publicURL, dataDir string) (*certificateManager, error) {
	public, err := parseServerURL(publicURL)
	if err != nil || !isCertifiable(public) {
		return nil, errors.New("--tls needs a --url with https and a domain name, such as https://croft.example.com")
	}
	directory, err := url.Parse(f.ACMEDirectory)
	if err != nil || directory.Scheme != "https" || directory.Hostname() == "" {
		return nil, errors.New("--acme-directory must be an https URL")
	}
	return &certificateManager{host: public.Hostname(), manager: &autocert.Manager{
		Prompt: autocert.AcceptTOS, Email: f.ACMEEmail, HostPolicy: autocert.HostWhitelist(public.Hostname()),
		Client: &acme.Client{DirectoryURL: f.ACMEDirectory, UserAgent: "croft/" + version},
		// Use one cache for each authority, or a staging certificate would be served until it expired.
		Cache: autocert.DirCache(filepath.Join(dataDir, "tls", directory.Hostname())),
	}}, nil
}

func isCertifiable(public *url.URL) bool {
	_, parseErr := netip.ParseAddr(public.Hostname())
	return public.Scheme == "https" && parseErr != nil && strings.Contains(public.Hostname(), ".")
}

// prefetchCertificate obtains the certificate at startup, so that the first request does not wait and a failure is logged
// early.
func (c *certificateManager) prefetchCertificate() {
	// Without a cipher suite for ECDSA it would get an RSA certificate, which no browser asks for.
	hello := &tls.ClientHelloInfo{ServerName: c.host, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}}
	if certificate, err := c.manager.GetCertificate(hello); err != nil {
		slog.Error("there is no certificate yet; the name must lead to this server, and port 443 must reach it", "host", c.host, "error", err)
	} else {
		slog.Info("the certificate is ready", "host", c.host, "expires", certificate.Leaf.NotAfter)
	}
}
