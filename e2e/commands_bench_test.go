package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// BenchmarkCommands times each command as a process, on a small input, a large one, and one ten times as large. A size is the
// number of source lines, and of rows divided by 50. Run it with -benchtime 3x.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []int{20, 2000, 20_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s, dir := startServer(b).login(), b.TempDir()
			path := func(parts ...any) string { return filepath.Join(dir, fmt.Sprint(parts...)) }
			benchmarkCommand := func(name string, args func(round int) []string) {
				b.Run(name, func(b *testing.B) {
					for round := 0; b.Loop(); round++ {
						s.runCommand("", args(round)...)
					}
				})
			}
			benchmarkFixed := func(name string, args ...string) { benchmarkCommand(name, func(int) []string { return args }) }

			code := repeatNumbered(size, "export const price%[1]d = (order: { total: number }) => Math.round(order.total * %[1]d) / 100;\n")
			require.NoError(b, os.Mkdir(path("prices"), 0o700))
			benchmarkCommand("push", func(round int) []string {
				source := apptest.BuildSource("", fmt.Sprintf("return price0({ total: %d });", round)) + code
				require.NoError(b, os.WriteFile(path("prices/index.ts"), []byte(source), 0o600))
				return []string{"push", path("prices")}
			})
			benchmarkCommand("pull", func(round int) []string { return []string{"pull", "prices", path("pulled", round)} })
			benchmarkFixed("call", "call", "workflow_run", `{"scope": "`+apptest.Scope+`", "workflow": "prices"}`)
			benchmarkFixed("read", "read", "croft://"+apptest.Scope+"/workflows/prices/files/index.ts")

			rows := "id,item,total,date\n" + repeatNumbered(50*size, "%[1]d,item-%[1]d,%[1]d.25,2026-03-01\n")
			require.NoError(b, os.WriteFile(path("sales.csv"), []byte(rows), 0o600))
			benchmarkCommand("import", func(round int) []string { return []string{"import", fmt.Sprint("sales", round), path("sales.csv")} })
			for _, format := range []string{"csv", "jsonl", "parquet"} {
				benchmarkFixed("export_"+format, "export", "sales0", path("copy.", format))
			}

			benchmarkCommand("backup", func(round int) []string { return []string{"backup", path("archive", round)} })
			benchmarkCommand("restore", func(round int) []string {
				return []string{"restore", "--data", path("restored", round), path("archive0")}
			})
			benchmarkFixed("admin_compact", "admin", "compact")
			benchmarkFixed("admin_key", "admin", "key", "--email", apptest.Owner, "--scope", apptest.Scope)
			benchmarkFixed("admin_login", "admin", "login", "--email", apptest.Owner)
			benchmarkFixed("version", "version")
		})
	}
}

func repeatNumbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
