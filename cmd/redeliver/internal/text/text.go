// Package text reads the files that people write for redeliver, and points at
// the mistakes in them.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Mistake is an error at a place in a file.
type Mistake struct {
	Path string
	// Line counts from 1. It is 0 for the file as a whole.
	Line int
	Err  error
}

func (m *Mistake) Error() string {
	if m.Line == 0 {
		return fmt.Sprintf("%s: %v", m.Path, m.Err)
	}
	return fmt.Sprintf("%s:%d: %v", m.Path, m.Line, m.Err)
}

func (m *Mistake) Unwrap() error { return m.Err }

// Errorf returns a *Mistake.
func Errorf(path string, line int, format string, args ...any) error {
	return &Mistake{path, line, fmt.Errorf(format, args...)}
}

// Read returns a file of at most limit MiB as UTF-8, honouring a byte order mark.
func Read(path string, limit int) ([]byte, error) {
	data, err := readAtMost(path, limit<<20+1)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, &Mistake{Path: path, Err: err}
	}
	if len(data) > limit<<20 {
		return nil, Errorf(path, 0, "the file is over the limit of %d MiB", limit)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, &Mistake{Path: path, Err: err}
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, Errorf(path, number, "this is not UTF-8 text: save the file as UTF-8")
		}
	}
	return data, nil
}

func readAtMost(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}
