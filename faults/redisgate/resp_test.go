package redisgate

import (
	"bufio"
	"errors"
	"strings"
	"testing"
)

func TestReadValue(t *testing.T) {
	for wire, want := range map[string]string{
		"$-1\r\n": "nil", "*-1\r\n": "nil", "_\r\n": "nil", "$4\r\na\r\nb\r\n": "a\r\nb", "$1\r\n\xff\r\n": `"\xff"`,
		"%1\r\n+k\r\n~2\r\n,1.5\r\n#t\r\n": "[k, [1.5, t]]", "|1\r\n+ttl\r\n:1\r\n:7\r\n": "7",
	} {
		v, err := readValue(bufio.NewReader(strings.NewReader(wire + "+next\r\n")))
		if err != nil || v.String() != want || string(v.raw) != wire {
			t.Errorf("%q gave %q (%q), %v", wire, v, v.raw, err)
		}
	}
}

func TestReadValueRefusesWhatIsMalformedOrTooLarge(t *testing.T) {
	for _, wire := range []string{"\r\n", "?1\r\n", "$x\r\n", "$9999999999\r\n", "*9223372036854775807\r\n", strings.Repeat("*1\r\n", 100)} {
		if _, err := readValue(bufio.NewReader(strings.NewReader(wire))); !errors.Is(err, errProtocol) {
			t.Errorf("%q gave %v", wire, err)
		}
	}
}
