package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"croft/app"
)

type dataFlag struct {
	Data string `placeholder:"DIR" help:"The data directory (default: croft in your user's data directory)."`
}

// resolveDir returns --data, or else the directory called name in the user's data directory.
func (f dataFlag) resolveDir(name string) (string, error) {
	if f.Data != "" {
		return filepath.Abs(f.Data)
	}
	base, err := os.UserConfigDir() // which is for data too on macOS and Windows
	if runtime.GOOS == "linux" {
		home, homeErr := os.UserHomeDir()
		if base, err = cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), nil; !filepath.IsAbs(base) {
			err = cmp.Or(homeErr, fmt.Errorf("%s is not an absolute path", base))
		}
	}
	if err != nil {
		return "", fmt.Errorf("there is no default data directory (%w); pass --data", err)
	}
	return filepath.Join(base, name), nil
}

// resolveExistingDir is resolveDir for commands that must not create a directory from a mistyped --data.
func (f dataFlag) resolveExistingDir() (string, error) {
	dir, err := f.resolveDir("croft")
	if err == nil && !app.HasData(dir) {
		err = fmt.Errorf("%s holds no Croft data that you can read; pass the server's --data, as its user", dir)
	}
	return dir, err
}
