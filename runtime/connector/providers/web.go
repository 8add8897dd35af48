package providers

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

// DomainNotAllowed is the code for an address outside a connection's allowed_domains.
const DomainNotAllowed = "domain_not_allowed"

var allowedDomains = optional("allowed_domains", list(text)).WithDoc("Each includes its subdomains; by default, any")

// Web reads public pages.
var Web = &provider.Provider{
	Name: "web", Title: "Web pages", Summary: "Read public pages and feeds",
	Doc:    "Reads public pages and feeds, with no credential. A reply other than 2xx throws http_error.",
	Switch: true, Raw: true, Settings: fields{allowedDomains}, Check: checkDomains,
	Methods: []*provider.Method{{
		Name: "get", Doc: "Reads a page, following redirects and decoding its charset", Safety: provider.Read,
		Leading: fields{required("url", provider.URL)},
		Args:    fields{optional("headers", provider.Map(text)), optional("download", text).WithDoc("A file name: the result then has file, and no text")},
		Returns: "{ status: number; headers: Record<string, string>; url: string; text: string; file?: FileHandle }",
		Do:      fetchPage,
	}},
}

func fetchPage(c *call) (any, error) {
	header, err := provider.ParseHeaders("headers", c.Args.Object("headers"))
	if err != nil {
		return nil, err
	}
	allowed, _ := parseDomains(c.Conn.Settings, "allowed_domains")
	response, err := c.Send(provider.Request{
		URL: c.Args.String("url"), Header: header, Download: c.Args.String("download"),
		Allow: func(target *url.URL) error { return allowed.check(target.Hostname()) },
	})
	if err != nil {
		return nil, err
	}
	if !response.IsText() {
		return nil, apierror.Invalid("the page is %.80s, not text", response.Header.Get("Content-Type")).
			WithHint(`Keep it as a file: ctx.%s.get(url, {download: "name.pdf"}).`, c.Conn.Alias)
	}
	page := map[string]any{"status": response.Status, "headers": response.Headers(), "url": response.URL.String(), "text": response.Text()}
	if response.File != nil {
		page["file"] = response.File
	}
	return page, nil
}

// domains is a list of domains, each including its subdomains. An empty list matches every host.
type domains []string

var domainPattern = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func canonicalizeHost(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// parseDomains accepts forms such as "Example.com", "*.example.com" and "https://example.com/".
func parseDomains(given args, field string) (all domains, err error) {
	for _, written := range given.Strings(field) {
		name := strings.ToLower(strings.TrimSpace(written))
		name = strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://")
		if name = canonicalizeHost(strings.TrimLeft(strings.TrimSuffix(name, "/"), "*.")); !domainPattern.MatchString(name) {
			return nil, provider.NewFieldError(field, "must have one domain per entry, such as example.com, not %.80q", written)
		}
		all = append(all, name)
	}
	return all, nil
}

func checkDomains(settings args) error {
	_, err := parseDomains(settings, "allowed_domains")
	return err
}

func (d domains) check(host string) error {
	host = canonicalizeHost(host)
	if len(d) == 0 || slices.ContainsFunc(d, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }) {
		return nil
	}
	return apierror.New(DomainNotAllowed, "%s is outside the allowed domains: %s", host, strings.Join(d, ", ")).
		WithHint("An owner or admin can change allowed_domains on the Connections page.")
}
