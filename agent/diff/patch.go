package diff

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Patch returns the change in `git apply` format. Patches can be concatenated. It is empty if the content was omitted or git
// would see no difference.
func (c Change) Patch() string {
	same := bytes.Equal(c.Before, c.After)
	modeChanged := c.OldMode != 0 && gitMode(c.OldMode) != gitMode(c.Mode)
	if c.Omitted || same && !c.Created && !c.Deleted && !modeChanged {
		return ""
	}
	out := &strings.Builder{}
	from, to := quotePath("a/"+c.Path), quotePath("b/"+c.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case c.Created:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %s\n", gitMode(c.Mode))
	case c.Deleted:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %s\n", gitMode(c.Mode))
	case modeChanged:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", gitMode(c.OldMode), gitMode(c.Mode))
	}
	switch {
	case same:
	case c.IsBinary():
		fmt.Fprintf(out, "index %x..%x\nGIT binary patch\n", computeBlobID(c.Before, c.Created), computeBlobID(c.After, c.Deleted))
		writeLiteral(out, c.After)
		writeLiteral(out, c.Before)
	default:
		fmt.Fprintf(out, "--- %s\n+++ %s\n", from, to)
		for _, hunk := range c.Hunks() {
			hunk.write(out)
		}
	}
	return out.String()
}

func (h Hunk) write(out *strings.Builder) {
	extent := func(start int, without Kind) string {
		count := 0
		for _, line := range h.Lines {
			if line.Kind != without {
				count++
			}
		}
		if count == 0 {
			start--
		}
		return fmt.Sprintf("%d,%d", start, count)
	}
	fmt.Fprintf(out, "@@ -%s +%s @@\n", extent(h.OldStart, Added), extent(h.NewStart, Removed))
	for _, line := range h.Lines {
		out.WriteByte(" +-"[line.Kind])
		out.WriteString(line.Text + line.Ending)
		if line.Ending == "" {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func gitMode(mode fs.FileMode) string {
	if mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

// quotePath applies git's C-style quoting if name needs it.
func quotePath(name string) string {
	var out []byte
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			out = fmt.Appendf(out, `\%03o`, b)
		} else {
			out = append(out, b)
		}
	}
	if len(out) == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + string(out) + `"`
}

func computeBlobID(content []byte, absent bool) (id [sha1.Size]byte) {
	if absent {
		return id
	}
	return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...))
}

// writeLiteral writes content as a git binary literal: deflated, in base 85, each line prefixed with a length letter.
func writeLiteral(out *strings.Builder, content []byte) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	var compressed bytes.Buffer
	compressor := zlib.NewWriter(&compressed)
	_, _ = compressor.Write(content) // writing to a bytes.Buffer cannot fail
	_ = compressor.Close()
	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(compressed.Bytes(), len(letters)) {
		out.WriteByte(letters[len(line)-1])
		for part := range slices.Chunk(line, 4) {
			var word [4]byte
			copy(word[:], part)
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				out.WriteByte(digits[binary.BigEndian.Uint32(word[:])/unit%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
