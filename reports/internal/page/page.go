// Package page writes a report as one HTML file that needs no network. It can be
// read without its script, which adds the step inspector and the arrow keys.
package page

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/words"
)

var (
	//go:embed page.html
	layout string
	//go:embed soak.html
	plots string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Report writes the page of one run.
func Report(w io.Writer, r story.Report) error { return render(w, "report page", r) }

// Matrix writes the page of many.
func Matrix(w io.Writer, m story.Matrix) error { return render(w, "matrix page", m) }

func render(w io.Writer, name string, data any) error {
	// A browser hashes the script with LF line ends, however it was checked out.
	js := strings.ReplaceAll(script, "\r\n", "\n")
	hash := sha256.Sum256([]byte(js))
	t, err := template.New("").Funcs(template.FuncMap{
		"style":      func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own file
		"script":     func() template.JS { return template.JS(js) },      //nolint:gosec // our own file
		"scriptHash": func() string { return base64.StdEncoding.EncodeToString(hash[:]) },
		"legend":     func() string { return story.Legend },
		"chunks":     chunks,
		"clip":       func(n int, s string) string { return words.Clip(s, n) },
		"count":      words.Count,
		"number":     words.Number,
		"join":       strings.Join,
		"add":        func(a, b int) int { return a + b },
	}).Parse(layout + plots)
	if err != nil {
		return err
	}
	return t.ExecuteTemplate(w, name, data)
}
