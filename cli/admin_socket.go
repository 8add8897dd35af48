package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"croft/app"
	"croft/kv"
)

const socketName = "admin.sock"

// withSocketAddress calls use with the admin socket's address. Only the data directory's owner can connect to it.
func withSocketAddress[T any](dir string, use func(network, address string) (T, error)) (result T, err error) {
	path := filepath.Join(dir, socketName)
	// A socket address is limited to about 100 bytes, so on Linux a long path goes through /proc/self/fd.
	if len(path) > 100 && runtime.GOOS == "linux" {
		opened, err := os.Open(dir)
		if err != nil {
			return result, err
		}
		defer opened.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", opened.Fd(), socketName)
	}
	return use("unix", path)
}

// listenForAdmin requires the data directory's lock, which proves that an existing socket is stale.
func listenForAdmin(dir string) (net.Listener, error) {
	_ = os.Remove(filepath.Join(dir, socketName))
	listener, err := withSocketAddress(dir, net.Listen)
	if err != nil {
		return nil, fmt.Errorf("open the admin socket: %w", err)
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // the /proc path may name another directory by then
	return listener, nil
}

func isServerRunning(dir string) bool {
	connection, err := withSocketAddress(dir, net.Dial)
	return err == nil && connection.Close() == nil
}

// runTask runs task on the running server, or in this process if there is none, and prints the output.
func (f dataFlag) runTask(ctx context.Context, task adminTask) error {
	dir, err := f.resolveDir("croft")
	if err != nil {
		return err
	}
	output := ""
	err = runOnlineOrOffline(dir,
		func() (err error) { output, err = sendTask(ctx, dir, task); return err },
		func(core *app.Core) (err error) { output, err = task.runOnCore(ctx, core); return err })
	if err == nil {
		_, err = fmt.Println(output)
	}
	return err
}

func (f dataFlag) runTaskOnExistingData(ctx context.Context, task adminTask) error {
	if _, err := f.resolveExistingDir(); err != nil {
		return err
	}
	return f.runTask(ctx, task)
}

// runOnlineOrOffline calls online if a server is running on dir. Otherwise it opens dir and calls offline.
func runOnlineOrOffline(dir string, online func() error, offline func(*app.Core) error) error {
	// A starting or stopping server, or another admin command, holds the lock without a socket. Retry until it is released.
	for startedAt := time.Now(); !isServerRunning(dir); {
		if app.IsOwnedByOtherUser(dir) { // as under sudo
			return fmt.Errorf("%s is another user's, whose server could not open what this command writes there; run it as that user", dir)
		}
		core, err := app.OpenCore(app.Config{DataDir: dir, Version: version, Console: os.Stderr})
		if err == nil {
			return errors.Join(offline(core), core.Close())
		} else if !errors.Is(err, kv.ErrLocked) || time.Since(startedAt) > shutdownTimeout {
			return err
		}
	}
	return online()
}

func postToServer(ctx context.Context, dir, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://croft"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return withSocketAddress(dir, net.Dial) },
	}}
	return client.Do(request)
}

func newVersionMismatchError(response *http.Response) error {
	return fmt.Errorf("the running server answered %s; is it another version of Croft?", response.Status)
}

func sendTask(ctx context.Context, dir string, task any) (string, error) {
	body, err := json.Marshal(task)
	if err != nil {
		return "", err
	}
	response, err := postToServer(ctx, dir, getTaskPath(task), body)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply adminReply
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return "", newVersionMismatchError(response)
	}
	if reply.Error != nil {
		return "", reply.Error
	}
	return reply.Output, nil
}
