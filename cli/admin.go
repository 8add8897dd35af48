package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"

	"croft/app"
	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/limits"
	"croft/oauth/account"
	"croft/runtime/connector"
)

type adminCommands struct {
	Key     adminKey     `cmd:"" help:"Print a new API key with every scope, making the person, org and workspace if need be."`
	Login   adminLogin   `cmd:"" help:"Print a sign-in link."`
	Connect adminConnect `cmd:"" help:"Make a connection from JSON settings on standard input."`
	Release adminRelease `cmd:"" help:"Let triggers and open runs go on after a restore."`
	Compact adminCompact `cmd:"" help:"Return the database's free space to the file system."`
}

// An adminTask is a command that runs in the process that holds the data directory's lock. It is sent to a server as JSON.
type adminTask interface {
	runOnCore(context.Context, *app.Core) (output string, err error)
}

// A serverTask is a command that needs a running server.
type serverTask interface {
	runOnServer(context.Context, *app.App) (output string, err error)
}

func newAdminHandler(croft *app.App) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+backupPath, serveBackup(croft))
	for _, prototype := range []any{&adminKey{}, &adminLogin{}, &adminConnect{}, &adminRelease{}, &adminCompact{}, &chatCommand{}, &openCommand{}} {
		mux.HandleFunc("POST "+getTaskPath(prototype), func(w http.ResponseWriter, r *http.Request) {
			output, err := executeTask(r, croft, reflect.New(reflect.TypeOf(prototype).Elem()).Interface())
			if err != nil && apierror.GetCode(err) == "" { // the caller is the operator, who may see it
				err = apierror.New(apierror.Internal, "%v", err)
			}
			if err != nil {
				httpjson.Error(w, http.StatusBadRequest, err)
				return
			}
			httpjson.Write(w, http.StatusOK, adminReply{Output: output})
		})
	}
	return mux
}

func executeTask(r *http.Request, croft *app.App, task any) (string, error) {
	body, err := io.ReadAll(r.Body) // read to EOF, or the request's context is not cancelled on a disconnect
	if err = cmp.Or(err, json.Unmarshal(body, task)); err != nil {
		return "", err
	}
	if online, is := task.(serverTask); is {
		return online.runOnServer(r.Context(), croft)
	}
	return task.(adminTask).runOnCore(r.Context(), croft.Core)
}

func getTaskPath(task any) string { return fmt.Sprintf("/%T", task) }

func getOperatorAccess(core *app.Core, scope string) (account.Access, error) {
	access, err := core.Accounts.OperatorAccess(scope)
	if apierror.GetCode(err) == apierror.NotFound {
		err = apierror.New(apierror.NotFound, "there is no workspace %q", scope).WithHint("croft admin key makes one.")
	}
	return access, err
}

type adminReply struct {
	Output string          `json:"output"`
	Error  *apierror.Error `json:"error,omitempty"`
}

type adminKey struct {
	dataFlag
	Email string `required:"" help:"Whose key it is. They hear of its workflows' failures."`
	Scope string `required:"" placeholder:"ORG/WORKSPACE" help:"The workspace that it opens."`
}

func (c *adminKey) Run(ctx context.Context) error { return c.runTask(ctx, c) }

func (c *adminKey) runOnCore(_ context.Context, core *app.Core) (string, error) {
	return core.Accounts.AdminKey(c.Email, c.Scope)
}

type adminLogin struct {
	dataFlag
	Email string `required:"" help:"Whom the link signs in."`
}

func (c *adminLogin) Run(ctx context.Context) error { return c.runTaskOnExistingData(ctx, c) }

func (c *adminLogin) runOnCore(_ context.Context, core *app.Core) (string, error) {
	return core.Accounts.AdminLogin(c.Email)
}

type adminConnect struct {
	dataFlag
	Scope    string `required:"" placeholder:"ORG/WORKSPACE" help:"The workspace that gets the connection."`
	Provider string `required:"" help:"One of those that croft://providers lists."`
	Alias    string `help:"What workflows call it (default: the provider's name)."`
	Replace  bool   `help:"Take the place of a connection with that alias."`
	Settings []byte `kong:"-"`
}

func (c *adminConnect) Run(ctx context.Context) (err error) {
	if c.Settings, err = io.ReadAll(io.LimitReader(os.Stdin, limits.MB)); err != nil {
		return err
	}
	return c.runTaskOnExistingData(ctx, c)
}

func (c *adminConnect) runOnCore(ctx context.Context, core *app.Core) (string, error) {
	access, err := getOperatorAccess(core, c.Scope)
	if err != nil {
		return "", err
	}
	if err := core.CheckKey(); err != nil { // otherwise the server could not decrypt the connection
		return "", err
	}
	created, err := core.Connectors.Connect(ctx, access, connector.CreateRequest{Provider: c.Provider, Alias: c.Alias, Settings: c.Settings, Replace: c.Replace})
	if err != nil {
		return "", err
	}
	output, err := json.Marshal(created)
	return string(output), err
}
