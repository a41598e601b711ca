package webhook

import "testing"

func TestAlterChangesOneValue(t *testing.T) {
	const body = ` {"n": 12345678901234567899, "a*": [{"s": "usd", "t": true}], "e": "", "null": null}`
	for path, want := range map[string]string{
		"n":      ` {"n": 12345678901234567898, "a*": [{"s": "usd", "t": true}], "e": "", "null": null}`,
		"a*.0.s": ` {"n": 12345678901234567899, "a*": [{"s": "use", "t": true}], "e": "", "null": null}`,
		"a*.0.t": ` {"n": 12345678901234567899, "a*": [{"s": "usd", "t": false}], "e": "", "null": null}`,
		"e":      ` {"n": 12345678901234567899, "a*": [{"s": "usd", "t": true}], "e": "a", "null": null}`,
		"null":   "", "a*": "", "missing": "",
	} {
		if got, ok := alter([]byte(body), path); string(got) != want || ok != (want != "") {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
