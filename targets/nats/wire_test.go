package nats

import (
	"bufio"
	"bytes"
	"testing"
)

func FuzzAnOpSurvivesTheTap(f *testing.F) {
	for _, seed := range []string{"PING\r\n", "\r\n", "pub a\tb 2\r\nhi\r\n", "HMSG a 1 b 2 3\r\nabc\r\n", "HPUB a 3 2\r\nab\r\n", "MSG 1\r\n", "PUB a -1\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		first, err := readOp(bufio.NewReader(bytes.NewReader(input)))
		if err != nil {
			return
		}
		second, err := readOp(bufio.NewReaderSize(bytes.NewReader(first.bytes()), maxLine))
		if err != nil || !bytes.Equal(second.bytes(), first.bytes()) || !bytes.Equal(second.body, first.body) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}
