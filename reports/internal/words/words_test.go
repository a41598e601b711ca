package words_test

import (
	"testing"

	"github.com/redeliver/redeliver/reports/internal/words"
)

func TestWords(t *testing.T) {
	for want, got := range map[string]string{
		"é 日本\n\t\\x1b[m\\xff\\r": words.Block("é 日本\r\n\t\x1b[m\xff\r"),
		"a b":                     words.Line(" a\n\t b "),
		`a\r\n b`:                 words.Value("a\r\n b"),
		"日本…":                     words.Clip("日本語です", 3),
		"日本語":                     words.Clip("日本語", 3),
		"-100,000":                words.Number(-100000),
		"1,200 strategies":        words.Count(1200, "strategy"),
		"a, b and c":              words.List([]string{"a", "b", "c"}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
