package shell

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var environment = Environment{
	IsReadable:       filepath.IsLocal,
	IsTreeReadable:   filepath.IsLocal,
	IsRegularFile:    func(name string) bool { return filepath.Ext(name) != "" },
	IsWritableByRule: func(name string) bool { return filepath.IsLocal(name) && !strings.HasPrefix(name, ".git/") },
	IsSafeRepository: func(string) bool { return true },
	ExpandGlob:       func(string) ([]string, bool) { return []string{"a.txt"}, true },
}

const readOnlyCommands = `ls
ls -la src
ls -R
pwd
cat README.md
cat "my notes.txt" 'b c' d\ e
cat *.md
cat -- -n
head -20 a.txt
head -n 5 a.txt
tail -n +3 a.txt
wc -l src/*.go
wc -l < a.txt
grep -rn TODO .
grep -rnA3 --include='*.go' 'func main' src
grep -e /etc/passwd a.txt
grep "/usr/bin" a.txt
grep -c 'a$' a.txt
grep "end$" a.txt
grep '$(rm x)' a.txt
rg -n --glob '*.ts' foo
rg --files
find . -name '*.json' -type f
find src -maxdepth 2 \( -name a -o -name b \) -print
find . -name -delete
sort -u -k2 a.txt
sort a.txt | uniq -c | sort -rn | head
cut -d, -f1 a.csv
tr a-z A-Z < a.txt
sed -n '10,20p' a.txt
sed -n '/start/,/end/p' a.txt
sed 's/a/b/g' a.txt
jq -r .version package.json
diff -u a.txt b.txt
du -sh .
tree -L 2
stat a.txt
file a.txt
sha256sum a.txt
echo hello world
date +%F
which node
ls 2>/dev/null
ls missing 2>&1 || true
ls; pwd # look around
cd src && ls
(cd src; cat a.txt)
git status
git status --porcelain=v1 -uno
git --no-pager log --oneline -10
git log -n 3 --format='%h %s' main..HEAD
git diff HEAD~1 -- src
git diff --stat --cached
git show HEAD:README.md
git show HEAD@{1}
git branch
git branch -a
git branch --list 'fix*'
git tag -l
git remote -v
git stash list
git blame -L 1,5 a.txt
git branch --sort=-committerdate`

const writeCommands = `rm x
rm x --help
mv a b
touch a
tee a
sort -o f a
sort -ro f a
sort --output=f a
sort --out=f a
sort --compress-program=sh a
sort --files0-from=list
uniq a b
uniq a -c
uniq *.txt
find . -delete
find . -name x -exec rm {} +
find . -fprint out
find -L . -name x
find . -follow
find .. -name x
find . -newer ../x
sed -i s/a/b/ f
sed -n p f -i
sed 's/a/b/w out' f
sed 's/a/b/e' f
sed '1e date' f
sed 'r ../x' f
sed -f script f
awk '{print}' f
jq 'import "x" as $x; .' f
jq --rawfile a ../x .
tree -o out
file -C
date -s tomorrow
date 01010000
tail -f log
grep -R x .
grep -f ../patterns a
grep -f../patterns a
grep -e x ../a
grep x /etc/passwd
rg --pre sh x
rg -L x
rg --files ..
ls -L
ls ..
ls /
diff -r a b
diff src lib
head a -n /etc/passwd
cat ../x
cat src/../../x
cat ~/x
cat a=~/x
cat $HOME/x
cat "$HOME/x"
cat $'\x2e\x2e/x'
cat \.\./x
cat {..,a}/x
cat .*/x
cat .[.]/x
cat $(echo x)
cat <(ls)
cat < ../x
echo $((x=1))
echo a > f
echo a >> f
echo a >| f
echo a &> f
echo a >& f
ls 2> f
ls <> f
ls {PATH}>/dev/null
> f
(ls) > f
ls; rm x
ls && rm x
ls | sh
ls | xargs rm
ls &
PATH=. ls
A=1
export A=1
ls() { rm x; }
for f in a; do rm x; done
[[ -v x ]]
printf -v PATH .
./ls
/bin/ls
env ls
bash -c ls
python3 -c 1
curl example.com
cd
cd -
cd .. && ls
cd / && ls
ls 'open
git
git branch -D x
git branch x
git branch -v x
git branch --format --list x
git stash list -- --output=f
git tag v1
git tag -d v1
git remote add a b
git stash
git stash pop
git checkout .
git commit -m x
git config a.b c
git -c core.pager=sh log
git -C .. status
git diff --output=f
git diff --ext-diff
git diff --no-index a b
git diff ../a ../b
git log --pretty --output=f
git log --format=%GG
git grep -Osh x
git blame --contents ../x a`

func TestReadsAndWrites(t *testing.T) {
	for command := range strings.SplitSeq(readOnlyCommands, "\n") {
		assert.Equal(t, Classification{ReadOnly: true}, environment.Classify(command), command)
	}
	edgeCases := []string{"cat `echo x`", "ls\nrm x", "cat <<E\n$(rm x)\nE", "ls # a \\\nrm x", "ls\r#; rm x", `echo ""#; rm x`, "cat .\\\n./x", "cat \".\\\n./x\""}
	for _, command := range append(strings.Split(writeCommands, "\n"), edgeCases...) {
		classification := environment.Classify(command)
		assert.False(t, classification.ReadOnly, command)
		assert.NotEmpty(t, classification.Reason, command)
	}
}

func TestMissingEnvironmentCheckMeansWrite(t *testing.T) {
	for command, expected := range map[string]bool{"cat a": true, "cat *": false, "grep -r x": false, "git status": false} {
		assert.Equal(t, expected, Environment{IsReadable: filepath.IsLocal}.Classify(command).ReadOnly, command)
	}
}

func TestRules(t *testing.T) {
	for command, expected := range map[string]string{
		"npm test": "npm test", "npm test 2>&1": "npm test", "npm run build": "npm run build", "make lint": "make lint",
		`git commit -am "Fix it"`: "git commit", "git add .": "git add", "go test -v ./...": "go test", "mkdir -p a/b": "mkdir",
		"npm test && rm x": "", "npm test | sh": "", "npm test > f": "", "npm test &": "", "A=1 npm test": "", "npm test $(x)": "",
		"npm test --script-shell=x": "", "'npm test'": "", "make CC=x": "", "make -f x": "", "go test -exec x": "", "npm exec x": "",
		"git commit --amend": "", "git push": "", "git config a b": "", "git -c a=b commit": "", "touch .git/hooks/x": "", "mkdir ../x": "",
		"rm x": "", "python3 x.py": "", "sudo make": "", "./build.sh": "",
	} {
		assert.Equal(t, expected, environment.Classify(command).Rule, command)
	}
}
