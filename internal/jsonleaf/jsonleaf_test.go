package jsonleaf

import "testing"

func TestReplaceKeepsEveryOtherByte(t *testing.T) {
	const document = `{"z" : 12345678901234567890, "a": [{"n":5}, {"n": 5.0}, null, true], "s":"5<"}`
	got := Replace([]byte(document), func(l Leaf) (string, bool) { return "1", l.Path == "a[].n" && l.Value == "5" || l.Path == "s" })
	if want := `{"z" : 12345678901234567890, "a": [{"n":1}, {"n": 5.0}, null, true], "s":"1"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
