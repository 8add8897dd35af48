package sandbox

import "fmt"

// Declarations returns one .d.ts file with both SDK modules and the globals.
func Declarations() string {
	read := func(name string) []byte {
		text, _ := SDK.ReadFile("sdk/" + name) // it is embedded
		return text
	}
	return fmt.Sprintf("declare module \"croft\" {\n%s}\n\ndeclare module \"croft/std\" {\n%s}\n\n%s", read("croft.d.ts"), read("std.d.ts"), read("environment.d.ts"))
}
