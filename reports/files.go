package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/natefinch/atomic"

	"github.com/redeliver/redeliver/reports/internal/parse"
)

// readFile parses a file of at most limit bytes. Its errors name the file.
func readFile[T any](path string, limit int64, parser func([]byte) (T, error)) (value T, err error) {
	data, err := readAtMost(path, limit)
	if err != nil {
		return value, err
	}
	value, err = parser(data)
	if mistake, ok := errors.AsType[*parse.Error](err); ok {
		err = fmt.Errorf("%s:%d: %s", path, mistake.Line, mistake.Cause)
	} else if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return value, err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s: larger than the limit of %d MiB", path, limit>>20)
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// writeJSON saves value, leaving the text of event bodies as it is.
func writeJSON(path string, value any) error {
	return writeFile(path, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", "  ")
		return enc.Encode(value)
	})
}

// writeFile saves what render writes, whole or not at all.
func writeFile(path string, render func(io.Writer) error) error {
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := atomic.WriteFile(path, &content); err != nil {
		return err
	}
	return os.Chmod(path, 0o644) // CI often collects reports as another user
}
