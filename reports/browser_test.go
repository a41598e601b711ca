package reports_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// A tab is a page in headless Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

func launch(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	check(t, chromedp.Do(ctx))
	return ctx
}

// show writes r and opens its page.
func show(ctx context.Context, t *testing.T, r models.Result) tab {
	dir := t.TempDir()
	check(t, reports.Write(dir, &r, reports.Options{Dir: "redeliver-out"}))
	return visit(ctx, t, dir)
}

func visit(ctx context.Context, t *testing.T, dir string) tab {
	p := tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("file://"+filepath.ToSlash(filepath.Join(dir, "report.html"))))
	return p
}

func (p tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	check(p, chromedp.Do(p.ctx, actions...))
}

func (p tab) eval(script string) string {
	p.Helper()
	return must(chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")")))(p)
}

func (p tab) want(script, want string) {
	p.Helper()
	if got := p.eval(script); got != want {
		p.Errorf("%s is %q, want %q", script, got, want)
	}
}

func (p tab) inspected() string { return p.eval(`document.querySelector(".inspector").innerText`) }

func (p tab) scheme(name string) {
	must(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	}))(p)
}

// worstContrast is the lowest WCAG ratio between any text and what is behind it.
const worstContrast = `(() => {
	const light = (color) => color.match(/[\d.]+/g).slice(0, 3).map((v) => v / 255)
		.map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)).reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = (e) => { const c = getComputedStyle(e).backgroundColor; return c.startsWith("rgba") ? behind(e.parentElement) : c; };
	return Math.min(...Array.from(document.querySelectorAll("main *")).filter((e) => e.textContent).map((e) => {
		const a = light(getComputedStyle(e).color), b = light(behind(e));
		return Math.max(a / b, b / a);
	}));
})()`

func TestPageInABrowser(t *testing.T) {
	ctx := launch(t)

	t.Run("a click shows the step", func(t *testing.T) {
		p := show(ctx, t, raced())
		p.do(chromedp.Click(`[data-n="9"]`))
		wantAll(t, p.inspected(), "Step 9 · e1#1", "INSERT INTO seen VALUES ($1)", "$1=e1", "1 row", "crediting alice")
		p.want(`performance.getEntriesByType("resource").length`, "0")
	})

	t.Run("a bar spans its transaction, in its lane", func(t *testing.T) {
		p := show(ctx, t, raced())
		p.want(`Array.from(document.querySelectorAll(".bar.committed"), (bar) => {
			const b = bar.getBoundingClientRect();
			return Array.from(document.querySelectorAll(".step")).filter((step) => {
				const s = step.getBoundingClientRect();
				return s.left < b.left && b.right < s.right && s.top < b.bottom && b.top < s.bottom;
			}).map((step) => step.dataset.n).join(" ");
		})`, "2 3 7 9 10,5 6 8 12 13 14")
	})

	t.Run("the keyboard is enough", func(t *testing.T) {
		p := show(ctx, t, raced())
		for _, c := range [][2]string{{kb.Tab + kb.Tab, "3"}, {kb.ArrowDown, "4"}, {"f", "6"}, {kb.End, "15"}, {kb.ArrowUp, "14"}, {"f", "3"}} {
			p.do(chromedp.KeyEvent(c[0]))
			p.want(`document.activeElement.dataset.n`, c[1])
			wantAll(t, p.inspected(), "Step "+c[1]+" ")
		}
		p.do(chromedp.KeyEvent(kb.Tab))
		p.want(`document.activeElement.className`, "inspector")
	})

	t.Run("light, dark and narrow", func(t *testing.T) {
		p := show(ctx, t, raced())
		var backgrounds []string
		for _, name := range []string{"dark", "light"} {
			p.scheme(name)
			p.want(worstContrast+" >= 4.5", "true")
			backgrounds = append(backgrounds, p.eval(`getComputedStyle(document.body).backgroundColor`))
		}
		if backgrounds[0] == backgrounds[1] {
			t.Errorf("both are %s", backgrounds[0])
		}
		p.do(chromedp.EmulateViewport(375, 700))
		p.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	})

	t.Run("hostile text stays text", func(t *testing.T) {
		p := show(ctx, t, saying(hostile))
		p.want(`[window.escaped, document.images.length, document.scripts.length]`, ",0,1")
		wantAll(t, p.inspected(), "</script><script>window.escaped=1</script>", `\x1b[2J`, `\xff\xfe`)
	})

	t.Run("10,000 steps open at the fault, with the rest not laid out", func(t *testing.T) {
		p := show(ctx, t, long())
		wantAll(t, p.inspected(), "Step 5004 ", "cut-after")
		p.want(`document.querySelectorAll(".step").length`, "10000")
		p.want(`document.querySelector('[data-n="2500"]').checkVisibility({contentVisibilityAuto: true})`, "false")
		p.do(chromedp.Focus("[aria-current]"), chromedp.KeyEvent(kb.End))
		wantAll(t, p.inspected(), "Step 10000 ")
	})

	t.Run("the matrix leads to each story", func(t *testing.T) {
		dir := t.TempDir()
		check(t, reports.WriteMatrix(dir, []models.Result{{Name: "shop/safe", Verdict: models.Pass}, raced()}, reports.Options{}))
		p := visit(ctx, t, dir)
		wantAll(t, strings.Join(strings.Fields(p.eval(`document.querySelector(".matrix").innerText`)), " "), "shop/safe PASS · ·", "shop/payments FAIL ✗ ✓ duplicated")
		p.do(chromedp.Click(`a[href="#s2"]`), chromedp.WaitVisible(`#s2[open] .finding`))
	})
}
