package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	embedded "github.com/fergusstrange/embedded-postgres/v2"

	"github.com/redeliver/redeliver/internal/scratch"
)

// startEmbedded has embedded-postgres download, verify and cache the binaries,
// and runs them as it would installed ones.
func startEmbedded(ctx context.Context, durable bool) (*cluster, error) {
	return startBundle(ctx, embedded.DownloadProvider{BaseURL: os.Getenv("REDELIVER_POSTGRES_MIRROR")}, durable)
}

func startBundle(ctx context.Context, provider embedded.BinaryProvider, durable bool) (*cluster, error) {
	bundle, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: embedded.V18, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return nil, err
	}
	home, release := bundle.Dir, bundle.Release
	if release == nil {
		release = func() error { return nil }
	}
	if os.Geteuid() == 0 {
		dir, err := copyForNobody(home)
		_ = release()
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", home, err)
		}
		home, release = dir.Path, dir.Remove
	}
	c, err := startBinaries(ctx, filepath.Join(home, "bin"), durable)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	stop := c.stop
	c.stop = func() error { return errors.Join(stop(), release()) }
	return c, nil
}

// copyForNobody copies binaries out of root's cache, which the server's user cannot enter.
func copyForNobody(home string) (*scratch.Dir, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	if err = os.CopyFS(dir.Path, os.DirFS(home)); err == nil {
		err = dir.Give(nobody, nobody)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return dir, nil
}
