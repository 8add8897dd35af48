// Package childenv defines which of the server's environment variables a child process inherits.
package childenv

import "os"

var inherited = []string{"PATH", "HOME", "USER", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "APPDATA", "LOCALAPPDATA", "USERPROFILE"}

// GetAllowedVariables returns the only variables that a command inherits. It is never nil, which to os/exec means all of them.
func GetAllowedVariables() []string {
	env := []string{}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}
