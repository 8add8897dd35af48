package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

type pullCommand struct {
	checkoutFlags
	Workflow string `arg:"" help:"The workflow's name or id."`
	Dir      string `arg:"" help:"The directory to write to."`
	Force    bool   `help:"Discard local changes."`
}

func (p *pullCommand) Run(ctx context.Context) error {
	c, err := p.openCheckout(ctx, p.Dir)
	if err != nil {
		return err
	}
	defer c.session.Close()
	remote, err := c.findWorkflow(ctx, p.Workflow)
	if err != nil {
		return err
	} else if remote.ID == "" {
		return fmt.Errorf("%s has no workflow %q", c.scope, p.Workflow)
	}
	files, err := c.downloadFiles(ctx, remote)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.Dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if c.base.ID != remote.ID {
		c.base.Files = nil // the local files belong to another workflow
	}
	if err := p.mergeFiles(root, c.base.Files, files); err != nil {
		return err
	}
	if err := errors.Join(c.saveBase(root, remote, files), c.writeTypes(ctx, root, remote.Files)); err != nil {
		return err
	}
	fmt.Printf("Pulled %s from %s into %s.\n", remote.Name, c.scope, p.Dir)
	return nil
}

// mergeFiles does a three-way merge by file. If both sides changed any file, it writes nothing.
func (p *pullCommand) mergeFiles(root *os.Root, base, files map[string]string) error {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(files)))))
	present, err := readFiles(root, names)
	if err != nil {
		return err
	}
	local, remote := computeDigests(present), computeDigests(files)
	var toUpdate, toKeep, conflicts []string
	for _, name := range names {
		switch {
		case local[name] == remote[name]:
		case local[name] == base[name] || p.Force:
			toUpdate = append(toUpdate, name)
		case remote[name] == base[name]:
			toKeep = append(toKeep, name)
		default:
			conflicts = append(conflicts, name)
		}
	}
	if conflicts != nil {
		return fmt.Errorf("pulling would overwrite local changes to %s; pull into another directory to compare, or discard them with --force", strings.Join(conflicts, ", "))
	}
	for _, name := range toUpdate {
		if text, exists := files[name]; exists {
			err = writeFile(root, name, text)
		} else {
			err = root.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range toKeep {
		fmt.Printf("Kept your change to %s.\n", filepath.Join(p.Dir, name))
	}
	return nil
}

// tsconfig is about as strict as the server's own check.
const tsconfig = `{
  "compilerOptions": {
    "strict": false,
    "noEmit": true,
    "target": "esnext",
    "lib": ["esnext"],
    "types": [],
    "module": "preserve",
    "moduleDetection": "force",
    "allowJs": true,
    "allowImportingTsExtensions": true,
    "resolveJsonModule": true
  },
  "include": ["**/*", "` + metadataDir + `/*.d.ts"]
}
`

// writeTypes writes the type declarations, and a tsconfig.json unless one exists.
func (c *checkout) writeTypes(ctx context.Context, root *os.Root, names []string) error {
	sdk, err := c.readText(ctx, "croft://sdk/types")
	if err != nil {
		return err
	}
	connections, err := c.readText(ctx, "croft://"+c.scope+"/types")
	if err != nil {
		return err
	}
	for _, name := range names {
		if declaration := fmt.Sprintf("declare module \"*%s\" { const text: string; export default text; }\n", path.Ext(name)); !isCode(name) &&
			path.Ext(name) != ".json" && !strings.Contains(sdk, declaration) {
			sdk += declaration
		}
	}
	if _, err = root.Stat("tsconfig.json"); errors.Is(err, fs.ErrNotExist) {
		err = writeFile(root, "tsconfig.json", tsconfig)
	}
	return errors.Join(err, writeFile(root, metadataDir+"/sdk.d.ts", sdk), writeFile(root, metadataDir+"/connections.d.ts", connections))
}
