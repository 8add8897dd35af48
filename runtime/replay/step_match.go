package replay

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"croft/internal/capability"
	"croft/runtime/effect"
	"croft/runtime/store"
)

// getIdentity returns the text that is equal for two steps with the same call and arguments. It ignores key order and a connector call's options.
func getIdentity(s *store.Step) string {
	args := s.SplitArguments()
	for len(args) > 0 {
		last := args[len(args)-1]
		if string(last) != "null" && (len(args) == 1 || !isConnectorCall(s) || !isOptions(last)) {
			break
		}
		args = args[:len(args)-1]
	}
	list, _ := json.Marshal(args) // they are JSON already
	return s.Call + canonicalizeJSON(list, "")
}

func isConnectorCall(s *store.Step) bool {
	target, _, dotted := strings.Cut(s.Call, ".")
	return dotted && !slices.Contains([]string{"data", "files", "records", "workflows"}, target)
}

func isOptions(arg json.RawMessage) bool {
	_, err := effect.ParseOptions(arg)
	return err == nil
}

// canonicalizeJSON sorts keys and, with an indent, puts each value on its own line.
func canonicalizeJSON(text []byte, indent string) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil { // there is none
		return ""
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // it has just been decoded
	return out.String()
}

// getDigest returns a short hash of getIdentity.
func getDigest(s *store.Step) string {
	hash := sha256.Sum256([]byte(getIdentity(s)))
	return base64.RawStdEncoding.EncodeToString(hash[:16])
}

// getDigests returns the digest of every form in which a run has asked for this write.
func getDigests(s *store.Step) []string {
	if s.Digests != nil {
		return s.Digests
	}
	return []string{getDigest(s)}
}

func mergeDigests(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

var hookTokens = regexp.MustCompile(capability.HookPrefix + `[\w-]+`)

// stripHookTokens drops what an added step changes in a dry run: a hook's URL names its step.
func stripHookTokens(text string) string {
	return hookTokens.ReplaceAllString(text, capability.HookPrefix)
}

// stepPool finds steps by a key, each once and in order.
type stepPool map[string][]*store.Step

func (p stepPool) add(key string, step *store.Step) { p[key] = append(p[key], step) }

// take returns nil if every step under the key has been taken, here or through another pool that shares taken.
func (p stepPool) take(key string, taken map[int]bool) *store.Step {
	for len(p[key]) > 0 {
		step := p[key][0]
		if p[key] = p[key][1:]; !taken[step.N] {
			taken[step.N] = true
			return step
		}
	}
	return nil
}

// newWritePool files each write under all of its digests.
func newWritePool(writes []*store.Step) stepPool {
	pool := stepPool{}
	for _, write := range writes {
		for _, digest := range write.Digests {
			pool.add(digest, write)
		}
	}
	return pool
}

// takeAny is take for the first of keys that has a step left.
func (p stepPool) takeAny(keys []string, taken map[int]bool) *store.Step {
	for _, key := range keys {
		if step := p.take(key, taken); step != nil {
			return step
		}
	}
	return nil
}
