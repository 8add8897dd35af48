package workflow

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/microsoft/typescript-go/croft/report"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/compile"
	"croft/runtime/sandbox"
)

// Version is one write of a workflow, whether or not it compiled. Its files are in the sources table.
type Version struct {
	Number int                  `json:"version"`
	Hash   string               `json:"hash"`
	Paths  []string             `json:"files"`
	Author account.Actor        `json:"author"`
	At     instant.Instant      `json:"at"`
	Errors []compile.Diagnostic `json:"errors"`
	Lints  []compile.Diagnostic `json:"lints"`
	// Program is the hash of the compiled program, if any. It is also the graph's key.
	Program string `cbor:"program" json:"-"`
	// Locations holds the source locations of aliases and triggers, for lints that depend on the current state.
	Locations map[string]report.Field `cbor:"places" json:"-"`
}

// Program is the compiled code that a run is pinned to. It is immutable, and is kept when its workflow is deleted.
type Program struct {
	sandbox.Program
	Config Config `cbor:"Config"`
}

var (
	versions = kv.NewWorkspaceTable[Version]("workflow_versions")
	sources  = kv.NewWorkspaceTable[map[string]string]("workflow_sources")
	programs = kv.NewWorkspaceTable[Program]("workflow_programs")
)

func (w Workflow) versionKey(number int) kv.Key { return w.key().Int(int64(number)) }

// GetSource returns the files of one version of a workflow.
func GetSource(tx *kv.Tx, access account.Access, w Workflow, version int) (map[string]string, error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return nil, err
	}
	files, found := sources.Get(tx, kv.ID(access.Workspace()).ID(w.ID).Int(int64(version)))
	if !found {
		return nil, apierror.NewNotFound()
	}
	return files, nil
}

// LoadProgram returns the program that a run is pinned to.
func LoadProgram(tx *kv.Tx, workspace uuid.UUID, hash string) (Program, error) {
	program, found := programs.Get(tx, kv.ID(workspace).Text(hash))
	if !found {
		return program, fmt.Errorf("program %s is missing", hash)
	}
	program.Workspace = workspace
	return program, nil
}

func hashFiles(files map[string]string) string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%s\x00%d\x00%s", path, len(files[path]), files[path])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
