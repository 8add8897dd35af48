package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"croft/app"
	"croft/internal/duration"
	"croft/internal/logging"
	"croft/internal/loopback"
	"croft/internal/proxy"
	"croft/kv"
	"croft/runtime/store"
)

// shutdownTimeout is how long external writes and requests may take to finish at shutdown.
const shutdownTimeout = 20 * time.Second

type serveCommand struct {
	dataFlag
	Listen string            `placeholder:"HOST:PORT" help:"The address to listen on (default: 127.0.0.1:4455, or :443 with --tls)."`
	URL    string            `name:"url" help:"The public address, if it is another, such as https://croft.example.com."`
	SMTP   string            `name:"smtp" placeholder:"URL" help:"The mail server, such as smtp://user:password@host:587?from=croft@example.com."`
	Signup string            `enum:",open,invite" default:"" placeholder:"open|invite" help:"Who may sign up (default: open on a loopback-only server, else by invitation)."`
	Retain duration.Duration `placeholder:"DURATION" help:"How long to keep finished runs, such as \"30 days\" (default: for ever)."`
	Demo   bool              `help:"Set up the orders example and run it once. Without --data it gets a directory of its own."`

	WorkspaceQuota byteSize `placeholder:"SIZE" help:"The disk space that each workspace may use, such as 20GB (default: 75% of what is available to it)."`
	DiskReserve    byteSize `placeholder:"SIZE" help:"The free disk space that is kept for open runs and deletions (default: 256MiB)."`

	AllowFolders []string `placeholder:"DIR" help:"The folders that the operator's chats may use (default: any on a loopback-only server, else none)."`

	TrustedProxy proxy.Trusted `placeholder:"ADDRESS" help:"The addresses or ranges of the proxies whose X-Forwarded-For is believed."`
	tlsFlags
	monitorFlags
}

// byteSize is a flag's value in bytes, written with a unit.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < 1e6 || size > math.MaxInt64 {
		return fmt.Errorf("expected a size of at least 1MB, such as 20GB, got %q", text)
	}
	*s = byteSize(size)
	return nil
}

func (c *serveCommand) Run(ctx context.Context) (err error) {
	slog.SetDefault(logging.New(os.Stderr, c.LogFormat == "json"))
	config := app.Config{SMTP: c.SMTP, Retain: time.Duration(c.Retain), Version: version, Console: os.Stderr}
	config.WorkspaceQuota, config.DiskReserve = int64(c.WorkspaceQuota), int64(c.DiskReserve)
	name := "croft"
	if c.Demo {
		name = "croft-demo"
	}
	if config.DataDir, err = c.resolveDir(name); err != nil {
		return err
	}
	var certs *certificateManager
	if c.TLS {
		if certs, err = c.newCertificateManager(c.URL, config.DataDir); err != nil {
			return err
		}
		c.Listen = cmp.Or(c.Listen, ":443")
	}
	c.Listen = cmp.Or(c.Listen, strings.TrimPrefix(app.DefaultURL, "http://"))
	inUse := fmt.Errorf("another Croft is using the data directory %s; stop it, or pass another --data", config.DataDir)
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil && isServerRunning(config.DataDir) {
		return inUse
	} else if err != nil {
		return fmt.Errorf("%w; pass another --listen", err)
	}
	defer listener.Close()
	var local bool
	if config.URL, local, err = c.resolvePublicURL(listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	config.Public, config.AllowFolders = !local, c.AllowFolders
	config.OpenSignup = c.Signup == "open" || c.Signup == "" && local

	croft, err := app.Open(config)
	if errors.Is(err, kv.ErrLocked) {
		return inUse
	} else if err != nil {
		return err
	}
	return c.serveRequests(ctx, croft, listener, certs)
}

// serveRequests answers requests until ctx ends, and closes the app. certs is nil for plain HTTP.
func (c *serveCommand) serveRequests(ctx context.Context, croft *app.App, listener net.Listener, certs *certificateManager) (err error) {
	public, admin := newHTTPServer(nil), newHTTPServer(newAdminHandler(croft))
	defer func() {
		shutdownCtx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		croft.Drain(shutdownCtx) // first, since it also releases the requests that wait for runs
		_, _ = public.Shutdown(shutdownCtx), admin.Shutdown(shutdownCtx)
		err = errors.Join(err, croft.Close(shutdownCtx))
	}()
	handler, stopMetrics, err := c.startMonitoring(croft)
	if err != nil {
		return err
	}
	defer stopMetrics() //nolint:errcheck // the process is ending
	public.Handler = c.TrustedProxy.Wrap(handler)
	socket, err := listenForAdmin(croft.DataDir)
	if err != nil {
		return err
	}
	failed := make(chan error, 2)
	go func() { failed <- admin.Serve(socket) }()
	if certs == nil {
		go func() { failed <- public.Serve(listener) }()
	} else {
		public.TLSConfig = certs.manager.TLSConfig()
		go func() { failed <- public.ServeTLS(listener, "", "") }()
		go certs.prefetchCertificate()
	}

	if err := c.printStartupMessage(ctx, croft); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr, "Stopping. Open runs go on at the next start.")
		return nil
	}
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}

// resolvePublicURL returns the public URL, and whether the server is reachable only from this host.
func (c *serveCommand) resolvePublicURL(bound *net.TCPAddr) (address string, local bool, err error) {
	if c.URL == "" {
		host, _, _ := net.SplitHostPort(c.Listen) // net.Listen has validated it
		if bound.IP.IsUnspecified() {
			host = "localhost"
		}
		return "http://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), bound.IP.IsLoopback(), nil
	}
	public, err := parseServerURL(c.URL)
	if err != nil {
		return "", false, err
	}
	return public.String(), bound.IP.IsLoopback() && loopback.IsHost(public.Hostname()), nil
}

// parseServerURL returns the origin of a server's URL or MCP endpoint URL.
func parseServerURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(text, "/"), "/mcp"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.Path != "" || parsed.RawQuery != "" {
		return nil, fmt.Errorf("--url %q must be an address with no path, such as https://croft.example.com", text)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return &url.URL{Scheme: parsed.Scheme, Host: strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPort)}, nil
}

const runningNotice = "Croft is running at"

func (c *serveCommand) printStartupMessage(ctx context.Context, croft *app.App) error {
	hold, err := store.ReadRestoreHold(croft.DB)
	if err != nil {
		return err
	} else if hold.IsActive() {
		slog.Warn(heldNotice)
	}
	if strings.HasPrefix(croft.URL, "https:") && !c.TLS && len(c.TrustedProxy) == 0 {
		slog.Warn("all callers behind a proxy share one rate limit; name it in --trusted-proxy")
	}
	var signIn string
	if c.Demo {
		signIn, err = runDemo(ctx, croft)
	} else {
		signIn, err = croft.Accounts.CreateClaimLink()
	}
	if signIn == "" {
		signIn = croft.URL
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "\n"+runningNotice+` %[1]s, with its data in %[2]s

  Sign in         %[3]s
  Connect Claude  claude mcp add --transport http croft %[1]s/mcp

`, croft.URL, croft.DataDir, signIn)
	}
	return err
}
