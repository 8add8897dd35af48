package workflow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/compile"
)

// Change selects the workflow to change, and the options of the write.
type Change struct {
	// Workflow is a name or an id. Only Write and WriteFile create a missing workflow.
	Workflow string
	// ExpectedHash, if set, must be the hash of the latest source.
	ExpectedHash string
	// DryRun saves nothing.
	DryRun bool

	skipTests bool
}

// A revision edits files in place. It may return a note for the author.
type revision func(files map[string]string) (note string, err error)

var errConcurrentWrite = errors.New("the workflow was modified concurrently")

// revise saves the revised source as a new version, which goes live if it compiles.
func (s *Service) revise(ctx context.Context, access account.Access, change Change, edit revision) (Envelope, error) {
	if err := access.Require(account.WorkflowsWrite); err != nil {
		return Envelope{}, err
	}
	for {
		envelope, err := s.tryRevision(ctx, access, change, edit)
		if !errors.Is(err, errConcurrentWrite) {
			return envelope, err
		}
	}
}

func (s *Service) tryRevision(ctx context.Context, access account.Access, change Change, edit revision) (Envelope, error) {
	w, files, err := s.loadLatest(access, change)
	if err != nil {
		return Envelope{}, err
	}
	note, err := edit(files)
	if err == nil {
		err = checkFiles(files)
	}
	if err != nil {
		return Envelope{}, err
	}
	build, err := s.build(ctx, access, files)
	if err != nil {
		return Envelope{}, err
	}
	version := Version{
		Number: w.Latest + 1, Hash: hashFiles(files), Paths: slices.Sorted(maps.Keys(files)),
		Author: access.Actor(), At: s.now(), Errors: build.errors, Lints: build.lints, Program: build.program.Hash, Locations: build.locations,
	}
	if change.DryRun {
		if len(version.Errors) == 0 {
			w.Config = build.program.Config
		}
	} else if w, err = kv.Write(s.DB, func(tx *kv.Tx) (Workflow, error) { return s.saveVersion(tx, access, w, &version, files, build) }); err != nil {
		return Envelope{}, err
	}
	envelope, err := s.buildEnvelope(access, w, version, build.graph)
	if envelope.program = build.program; err == nil && envelope.OK && !change.skipTests {
		envelope.Tests, err = s.Tests.Try(ctx, access, w, build.program, !change.DryRun)
	}
	if note != "" {
		envelope.Lints = append(envelope.Lints, compile.Diagnostic{File: compile.Entry, Line: 1, Column: 1, Code: "saved_as_index", Message: note})
	}
	return envelope, err
}

// loadLatest returns the workflow and its files, or a new unsaved workflow without files.
func (s *Service) loadLatest(access account.Access, change Change) (w Workflow, files map[string]string, err error) {
	files = map[string]string{}
	err = s.DB.View(func(tx *kv.Tx) (err error) {
		if w, err = Find(tx, access, change.Workflow); err == nil {
			files, _ = sources.Get(tx, w.versionKey(w.Latest))
		}
		return err
	})
	if apierror.GetCode(err) == apierror.NotFound && uuid.Validate(change.Workflow) != nil {
		w, err = Workflow{Workspace: access.Workspace(), Name: change.Workflow, State: Active}, nil
		if !validName.MatchString(w.Name) {
			err = apierror.Invalid("%.80q cannot be a workflow's name", w.Name).
				WithHint(`Use up to 64 letters, digits, "-", "_" and ".", such as "daily-report".`)
		}
	}
	if err == nil && change.ExpectedHash != "" && change.ExpectedHash != w.Hash {
		err = apierror.New(apierror.Conflict, "the workflow's source is no longer the one with hash %.64s", change.ExpectedHash).
			WithHint("Read it again and redo the change.")
	}
	return w, files, err
}

// saveVersion stores version after base. It returns errConcurrentWrite if another write was committed first.
func (s *Service) saveVersion(tx *kv.Tx, access account.Access, base Workflow, version *Version, files map[string]string, build buildResult) (Workflow, error) {
	w, _ := Find(tx, access, base.Name) // zero if not found, which matches a new base
	if w.ID != base.ID || w.Latest != base.Latest {
		return w, errConcurrentWrite
	}
	if w.Latest == 0 {
		w = base
		w.ID, w.WebhookSecret = kv.NewID(), newWebhookSecret()
		idsByName.Put(tx, nameKey(w.Workspace, w.Name), w.ID)
	}
	if version.Hash == w.Hash {
		version.Number = w.Latest // identical source only refreshes the compiled output
	}
	w.Latest, w.Hash, w.UpdatedAt = version.Number, version.Hash, version.At
	tx.RequireSpace(w.Workspace)
	versions.Put(tx, w.versionKey(version.Number), *version)
	sources.Put(tx, w.versionKey(version.Number), files)
	if len(version.Errors) == 0 {
		program := build.program
		w.Live, w.Program, w.Config, w.Author = version.Number, program.Hash, program.Config, version.Author.Email
		programs.Put(tx, kv.ID(w.Workspace).Text(program.Hash), program)
		graphs.Put(tx, kv.ID(w.Workspace).Text(program.Hash), build.graph)
	}
	return s.saveAndArm(tx, w)
}

// saveAndArm saves w, and updates its triggers and the state that follows from them.
func (s *Service) saveAndArm(tx *kv.Tx, w Workflow) (Workflow, error) {
	if w.State == Done {
		w.State = Active
	}
	finished, err := s.Triggers.Arm(tx, w)
	if finished && w.State == Active {
		w.State = Done
	}
	workflows.Put(tx, w.key(), w)
	return w, err
}
