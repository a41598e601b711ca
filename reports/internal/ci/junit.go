// Package ci writes a report in the formats that CI systems read: JUnit XML and
// the Markdown of a job summary.
package ci

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/terminal"
)

type counts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type suites struct {
	XMLName xml.Name `xml:"testsuites"`
	counts
	Suite suite `xml:"testsuite"`
}

type suite struct {
	counts
	Case testCase `xml:"testcase"`
	Out  output   `xml:"system-out"`
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Time    string   `xml:"time,attr"`
	Failure *problem `xml:"failure"`
	Error   *problem `xml:"error"`
}

type problem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	output
}

type output struct {
	Text string `xml:",cdata"`
}

// JUnit writes one suite with one case, whose name never changes, so that a CI
// system can follow it from run to run. An inconclusive run is an error and not
// a skip, since a skip shows as green.
func JUnit(w io.Writer, r story.Report, seconds float64) error {
	name := cmp.Or(r.Name, "redeliver")
	s := suite{counts: counts{Name: name, Tests: 1, Time: strconv.FormatFloat(seconds, 'f', 3, 64)}}
	text := output{terminal.Report(r, false)}
	c := testCase{Class: name, Name: "redelivery", Time: s.Time}
	switch r.Verdict {
	case models.Pass:
		s.Out = text
	case models.Fail:
		s.Failures, c.Failure = 1, &problem{r.Why(), string(r.Verdict), text}
		if len(r.Stories) > 0 {
			c.Failure.Type = r.Stories[0].Title
		}
	default:
		s.Errors, c.Error = 1, &problem{r.Why(), string(r.Verdict), text}
	}
	s.Case = c
	out, err := xml.MarshalIndent(suites{counts: s.counts, Suite: s}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, out)
	}
	return err
}
