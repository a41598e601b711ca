package catalog_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

// These tests tie the docs' tables to the expected verdicts, and package demo's
// tests tie those to real runs.

// rows returns the rows of a page's tables, each cell under its column's heading.
func rows(t *testing.T, page string) (rows []map[string]string) {
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	var headings []string
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(strings.Trim(line, "| \r\n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			headings = nil
		case headings == nil:
			headings = cells
		case len(cells) == len(headings):
			row := map[string]string{}
			for i, cell := range cells {
				row[headings[i]] = strings.Trim(cell, "`")
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestStrategiesPageStatesEveryVerdict(t *testing.T) {
	stated := map[string]string{}
	for _, row := range rows(t, "strategies.md") {
		stated[row["strategy"]], stated[row["safe twin"]] = row["verdict"], "pass"
		if anomaly := row["anomaly"]; anomaly != "" {
			for _, level := range []string{"read-committed", "repeatable-read", "serializable"} {
				stated[anomaly+"-"+level] = row[level]
			}
		}
	}
	delete(stated, "")
	for _, s := range catalog.All() {
		words := strings.Fields(stated[s.Name])
		fits := append([]string{string(s.Want.Verdict), string(s.Want.Property)}, s.Want.Kinds...)
		if len(words) == 0 || slices.ContainsFunc(words, func(w string) bool { return !slices.Contains(fits, w) }) {
			t.Errorf("%s: the page says %q, and the catalog %q", s.Name, stated[s.Name], s.Want)
		}
		delete(stated, s.Name)
	}
	if len(stated) > 0 {
		t.Errorf("not in the catalog: %v", stated)
	}
}

func TestFieldBugsPageMatchesTheCatalog(t *testing.T) {
	want := map[string]string{}
	for _, s := range catalog.All() {
		want[s.Name] = s.Want.String()
	}
	bugs := rows(t, "field-bugs.md")
	if len(bugs) < 17 {
		t.Errorf("the table has shrunk to %d rows", len(bugs))
	}
	for _, bug := range bugs {
		if broken, fixed := want[bug["broken"]], want[bug["fixed"]]; broken != bug["result"] || fixed != string(models.Pass) {
			t.Errorf("%s: the page says %q and pass, and the catalog %q and %q", bug["kind"], bug["result"], broken, fixed)
		}
	}
}
