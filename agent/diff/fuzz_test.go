package diff

import (
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzRevert(f *testing.F) {
	f.Add("a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n", "x\nb\nc\nd\ne\nf\ng\nh\ni\ny", "x\nb\nc\nd\nz\nf\ng\nh\ni\ny")
	f.Add("\n\n\n\n\n\n\n\n\n", "a\n\n\n\n\n\n\n\n\nb\r\n", "")
	f.Fuzz(func(t *testing.T, before, after, edited string) {
		change := Change{Path: "file", Before: []byte(before), After: []byte(after)}
		if _, err := change.RevertContent([]byte(edited), nil); err != nil {
			require.Equal(t, apierror.Conflict, apierror.GetCode(err))
		}
		if change.IsBinary() {
			return
		}
		current := change.After
		for hunk := range change.Hunks() {
			var err error
			current, err = change.RevertContent(current, []int{hunk})
			require.NoError(t, err)
		}
		require.Equal(t, before, string(current))
	})
}
