package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A program describes how a command can be used read-only. None of its options writes, starts another program, follows
// symlinks recursively or reads file names from a file.
type program struct {
	options          options
	recursiveOptions string            // the options that make it recursive, or always
	isValidScript    func(string) bool // if set, validates the first operand as a pattern or script
	scriptOptions    string            // options that supply the script instead of the first operand
	isValidOperand   func(string) bool // if set, validates the operands, which are not paths
	oneOperand       bool              // a second operand is an output file
	filesOnly        bool              // it would follow the symlinks in a directory operand
}

const always = "always"

func acceptAny(string) bool { return true }
func rejectAny(string) bool { return false }

const (
	sedPattern = `/([^/\\\[\n]|\\[^\[\nc])*/`
	sedAddress = `(\d+|\$|` + sedPattern + `)`
	sedCommand = ` *(` + sedAddress + `(,(` + sedAddress + `|\+\d+))?)?([pdq=]|s` + sedPattern + `[^/\\\n]*/[gp]*)`
)

var (
	sedScript = regexp.MustCompile(`^` + sedCommand + `(;` + sedCommand + `)*;?$`)
	jqModules = regexp.MustCompile(`import|include|modulemeta`)

	grep = program{
		options: parseOptionSpec("-EFGHILPZabchilnoqrsvwxz -ABCm# -e= -f@ --count --extended-regexp --files-with-matches --files-without-match " +
			"--fixed-strings --ignore-case --invert-match --line-number --only-matching --quiet --word-regexp --max-count# --color? " +
			"--recursive --no-filename --with-filename --regexp= --include= --exclude= --exclude-dir= --binary-files="),
		recursiveOptions: "-r --recursive", isValidScript: acceptAny, scriptOptions: "-e -f --regexp",
	}
	headOrTail = program{options: parseOptionSpec("-0qv -nc# --lines# --bytes#")}
	checksum   = program{options: parseOptionSpec("-b --tag")}
)

var programs = map[string]program{
	"basename": {options: parseOptionSpec("-a -s="), isValidOperand: acceptAny},
	"cat":      {options: parseOptionSpec("-AETbenstv --number")},
	"cksum":    {},
	"cmp":      {options: parseOptionSpec("-bls")},
	"column":   {options: parseOptionSpec("-tx -s= -c#")},
	"comm":     {options: parseOptionSpec("-123")},
	"cut":      {options: parseOptionSpec("-s -bcdf= --delimiter= --fields= --complement")},
	"date":     {options: parseOptionSpec("-uR -I? --utc"), isValidOperand: func(format string) bool { return strings.HasPrefix(format, "+") }},
	"diff":     {options: parseOptionSpec("-BNabciqsuwy -U# --brief --unified? --color?"), filesOnly: true},
	"dirname":  {isValidOperand: acceptAny},
	"du":       {options: parseOptionSpec("-achkmsx -d# --max-depth# --exclude= --apparent-size"), recursiveOptions: always},
	"egrep":    grep,
	"false":    {isValidOperand: rejectAny},
	"fgrep":    grep,
	"file":     {options: parseOptionSpec("-bi --brief --mime --mime-type")},
	"fold":     {options: parseOptionSpec("-s -w#")},
	"grep":     grep,
	"head":     headOrTail,
	"jq": {
		options:       parseOptionSpec("-CMRSacejnrs --raw-output --compact-output --sort-keys --slurp --null-input --tab --indent#"),
		isValidScript: func(filter string) bool { return !jqModules.MatchString(filter) },
	},
	"ls": {
		options:          parseOptionSpec("-1ACFRSXacdghiklmnoprstuvx --all --almost-all --human-readable --recursive --color? --group-directories-first"),
		recursiveOptions: "-R --recursive",
	},
	"md5sum":   checksum,
	"nl":       {options: parseOptionSpec("-bns= -vw#")},
	"od":       {options: parseOptionSpec("-bcdvx -At= -Nj#")},
	"paste":    {options: parseOptionSpec("-s -d=")},
	"pwd":      {options: parseOptionSpec("-LP"), isValidOperand: rejectAny},
	"readlink": {options: parseOptionSpec("-f")},
	"realpath": {},
	"rev":      {},
	"rg": {
		options: parseOptionSpec("-FHINPSUcilnoqsuvwx -ABCMm# -Tegt= -f@ --count --files --files-with-matches --fixed-strings --heading --hidden " +
			"--ignore-case --invert-match --json --line-number --multiline --no-heading --no-ignore --only-matching --smart-case " +
			"--word-regexp --max-count# --max-depth# --context# --color= --glob= --regexp= --sort= --type="),
		recursiveOptions: always, isValidScript: acceptAny, scriptOptions: "-e -f --regexp --files",
	},
	"sed":       {options: parseOptionSpec("-Enr --quiet"), isValidScript: sedScript.MatchString},
	"seq":       {options: parseOptionSpec("-w -s="), isValidOperand: acceptAny},
	"sha1sum":   checksum,
	"sha256sum": checksum,
	"shasum":    {options: parseOptionSpec("-a#")},
	"sort":      {options: parseOptionSpec("-MVbcdfghnrsuz -kt= --numeric-sort --reverse --unique --key=")},
	"stat":      {options: parseOptionSpec("-c= --format=")},
	"tac":       {},
	"tail":      headOrTail,
	"tr":        {options: parseOptionSpec("-Ccds"), isValidOperand: acceptAny},
	"tree":      {options: parseOptionSpec("-CFadfhips -L# -IP= --dirsfirst --noreport --prune"), recursiveOptions: always},
	"true":      {isValidOperand: rejectAny},
	"uname":     {options: parseOptionSpec("-amnprsv"), isValidOperand: rejectAny},
	"uniq":      {options: parseOptionSpec("-cdiu -fs# --count"), oneOperand: true},
	"wc":        {options: parseOptionSpec("-Lclmw --bytes --chars --lines --words")},
	"which":     {options: parseOptionSpec("-a"), isValidOperand: func(name string) bool { return !strings.Contains(name, "/") }},
	"whoami":    {isValidOperand: rejectAny},
}

func (c *classifier) checkProgram(name string, p program, args []word) error {
	a, err := p.options.parse(name, args)
	if err != nil {
		return err
	}
	files := a.operands
	if p.oneOperand && (len(files) > 1 || a.lateOptions || len(files) == 1 && files[0].glob) {
		return fmt.Errorf("%s writes to its second file", name)
	}
	accepts, words := p.isValidOperand, files
	if p.isValidOperand != nil {
		files = nil
	} else if words = nil; p.isValidScript != nil && len(files) > 0 && !a.hasAnyOption(p.scriptOptions) {
		accepts, words, files = p.isValidScript, files[:1], files[1:]
	}
	if i := slices.IndexFunc(words, func(w word) bool { return w.glob || !accepts(w.text) }); i >= 0 {
		return fmt.Errorf("%s %s is not known to only read", name, words[i].text)
	}
	if err := checkEach(slices.Concat(a.paths, files), c.checkReadable); err != nil {
		return err
	}
	switch {
	case p.recursiveOptions == always || a.hasAnyOption(p.recursiveOptions):
		return c.checkRecursiveRoots(files)
	case p.filesOnly:
		return checkEach(files, func(w word) error { return c.requirePaths(w, c.IsRegularFile, "%s is not a plain file") })
	}
	return nil
}

func (c *classifier) checkRecursiveRoots(roots []word) error {
	if len(roots) == 0 {
		roots = []word{{text: "."}}
	}
	return checkEach(roots, c.checkTreeReadable)
}

func checkEach(words []word, check func(word) error) error {
	for _, w := range words {
		if err := check(w); err != nil {
			return err
		}
	}
	return nil
}

var (
	findFlags     = strings.Fields("( ) ! -a -and -o -or -not -depth -empty -executable -false -ls -print -print0 -prune -quit -readable -true -xdev")
	findWithValue = strings.Fields("-name -iname -path -ipath -regex -iregex -wholename -type -size -perm -maxdepth -mindepth -mtime -mmin -printf -newer")
)

func (c *classifier) checkFind(args []word) error {
	start := slices.IndexFunc(args, func(w word) bool { return strings.HasPrefix(w.text, "-") || slices.Contains(findFlags, w.text) })
	if start < 0 {
		start = len(args)
	}
	for i := start; i < len(args); i++ {
		switch test := args[i].text; {
		case slices.Contains(findFlags, test):
		case slices.Contains(findWithValue, test) && i+1 < len(args):
			if i++; test == "-newer" {
				if err := c.checkReadable(args[i]); err != nil {
					return err
				}
			}
		default:
			return fmt.Errorf("find %s is not an option known to only read", test)
		}
	}
	return c.checkRecursiveRoots(args[:start])
}
