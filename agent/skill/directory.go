package skill

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"croft/internal/apierror"
)

const (
	maxEntries    = 20_000
	maxSkills     = 200
	maxSkillFiles = 500
	maxSkillSize  = 8 << 20
	maxTotalSize  = 32 << 20
)

var ignoredNames = []string{".git", "node_modules", "__MACOSX", "__pycache__", ".venv", ".DS_Store", ".env"}

// ReadDirectory returns the skills at any depth, sorted by name. A file belongs to the nearest SKILL.md above it. Symlinks are
// not followed. One unreadable skill fails the call, with its path in the error.
func ReadDirectory(fsys fs.FS) ([]Skill, error) {
	files, err := listFiles(fsys)
	if err != nil {
		return nil, err
	}
	r := reader{fsys: fsys, sizes: map[string]int{}}
	byDir, sources := map[string]Skill{}, map[string]string{}
	var skills []Skill
	for _, name := range files {
		if !isSkillFile(name) {
			continue
		}
		if len(skills) == maxSkills {
			return nil, apierror.Limit("at most %d skills can be added at once", maxSkills)
		}
		dir := path.Dir(name)
		markdown, err := r.read(dir, name)
		if err != nil {
			return nil, err
		}
		s, err := parse(markdown, path.Base(dir))
		if err != nil {
			named := *apierror.ToPublic(err)
			named.Message = name + ": " + named.Message
			return nil, &named
		}
		if other, taken := sources[s.Name]; taken {
			return nil, apierror.Invalid("%s and %s are both named %s", other, name, s.Name)
		}
		s.Files = map[string][]byte{}
		byDir[dir], sources[s.Name], skills = s, name, append(skills, s)
	}
	if len(skills) == 0 {
		return nil, apierror.Invalid("there is no SKILL.md in the folder")
	}
	for _, name := range files {
		dir := path.Dir(name)
		for dir != "." && byDir[dir].Files == nil {
			dir = path.Dir(dir)
		}
		s, bundled := byDir[dir]
		if !bundled || isSkillFile(name) {
			continue
		}
		if len(s.Files) == maxSkillFiles {
			return nil, apierror.Limit("the skill %s has more than %d files", s.Name, maxSkillFiles)
		}
		if s.Files[strings.TrimPrefix(name, dir+"/")], err = r.read(dir, name); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills, nil
}

func isSkillFile(name string) bool { return strings.EqualFold(path.Base(name), "SKILL.md") }

func listFiles(fsys fs.FS) (files []string, err error) {
	entries := 0
	err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			return apierror.Invalid("%s cannot be read: %v", name, err)
		case entries > maxEntries:
			return apierror.Limit("the folder has more than %d files", maxEntries).WithHint("Choose the folder that holds the skills.")
		case slices.Contains(ignoredNames, path.Base(name)):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular():
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

// A reader counts the bytes actually read, because an archive can declare wrong sizes.
type reader struct {
	fsys  fs.FS
	sizes map[string]int // by skill directory
	total int
}

func (r *reader) read(dir, name string) ([]byte, error) {
	var content []byte
	file, err := r.fsys.Open(name)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxSkillSize+1))
	}
	r.sizes[dir] += len(content)
	switch r.total += len(content); {
	case err != nil:
		return nil, apierror.Invalid("%s cannot be read: %v", name, err)
	case r.sizes[dir] > maxSkillSize:
		return nil, apierror.Limit("%s takes its skill past the limit of %d MB", name, maxSkillSize>>20)
	case r.total > maxTotalSize:
		return nil, apierror.Limit("at most %d MB of skills can be added at once", maxTotalSize>>20)
	}
	return content, nil
}
