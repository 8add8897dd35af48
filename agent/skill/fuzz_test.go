package skill

import (
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzSkillSurvivesAnExport(f *testing.F) {
	for _, seed := range []string{"---\nname: PDF Tools\ndescription: Use when: a\n---\nBody\n", "# Title\r\n\r\nFirst line\n---\n", "---\nname: a\ndescription: |\n  b\n  ---\n---"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, markdown []byte) {
		skill, err := Parse(markdown)
		if err != nil {
			require.NotEmpty(t, apierror.GetCode(err), "%v", err)
			return
		}
		again, err := Parse(skill.Markdown())
		require.NoError(t, err)
		require.Equal(t, skill, again)
	})
}
