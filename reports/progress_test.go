package reports

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redeliver/redeliver/models"
)

// run reports 100 trials a second, of 6,000.
func run(p *Progress, seconds int) {
	for n := range seconds*100 + 1 {
		p.Update(models.Progress{Phase: "depth 2", Done: n, Total: 6000, Trials: n, Elapsed: time.Duration(n) * 10 * time.Millisecond, Budget: time.Hour})
	}
	p.Done()
}

func TestProgressInALog(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	run(NewProgress(f), 12)
	want := "[5s] depth 2 500/6000, 55s left, 100 trials/s\n[10s] depth 2 1000/6000, 50s left, 100 trials/s\n"
	if got, _ := os.ReadFile(f.Name()); string(got) != want || Colored(f) {
		t.Errorf("colored %v, got %q", Colored(f), got)
	}
}

func TestProgressOnATerminal(t *testing.T) {
	for _, width := range []int{80, 40} {
		var screen strings.Builder
		run(&Progress{w: &screen, width: func() int { return width }}, 60)
		got := screen.String()
		if strings.Contains(got, "\n") || !strings.HasSuffix(got, "\x1b[2K\r") {
			t.Errorf("the bar must stay on one line and be cleared: %q", got[len(got)-200:])
		}
		if width == 80 && !strings.Contains(got, "depth 2 3000/6000, 30s left, 100 trials/s") {
			t.Errorf("got %.300q", got)
		}
		for frame := range strings.SplitSeq(strings.NewReplacer("\x1b[2K", "", "\x1b[0K", "").Replace(got), "\r") {
			if len([]rune(frame)) >= width {
				t.Fatalf("%q wraps at %d", frame, width)
			}
		}
	}
}

func TestColored(t *testing.T) {
	tty, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil || runtime.GOOS != "linux" {
		t.Skip("needs a Linux pseudo-terminal")
	}
	defer tty.Close()
	for _, c := range []struct {
		noColor, term string
		want          bool
	}{{"", "xterm", true}, {"1", "xterm", false}, {"", "dumb", false}} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if Colored(tty) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
