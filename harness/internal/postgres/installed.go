package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// startLocal starts the first installation that works. One may not: root's
// own, say, which the server's user cannot read.
func startLocal(ctx context.Context, durable bool) (*cluster, error) {
	var failures error
	for _, bin := range installations(ctx, usualPlaces()) {
		c, err := startBinaries(ctx, bin, durable)
		if err == nil {
			return c, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", bin, err))
	}
	return nil, cmp.Or(failures, errors.New("initdb and postgres are neither on PATH nor in the usual places"))
}

func usualPlaces() []string {
	places := []string{
		"/usr/lib/postgresql/*/bin",                          // Debian, Ubuntu
		"/usr/pgsql-*/bin",                                   // RHEL, Fedora
		"/usr/libexec/postgresql*",                           // Alpine
		"/usr/lib/postgresql*/bin",                           // SUSE
		"/usr/local/pgsql/bin",                               // from source
		"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew
		"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
		"/opt/local/lib/postgresql*/bin",                     // MacPorts
		"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
		"/Library/PostgreSQL/*/bin",                          // EDB's installer
	}
	for variable, below := range map[string]string{"CONDA_PREFIX": "bin", "ProgramFiles": "PostgreSQL/*/bin"} {
		if dir := os.Getenv(variable); dir != "" {
			places = append(places, filepath.Join(dir, below))
		}
	}
	return places
}

// installations lists the directories that hold a server of a version that will
// do: those on PATH in its order, then those that match places, newest first.
func installations(ctx context.Context, places []string) []string {
	versions := map[string]int{}
	servers := func(dirs []string) (found []string) {
		for _, dir := range dirs {
			initdb, err := exec.LookPath(filepath.Join(dir, "initdb"))
			if err != nil || !filepath.IsAbs(initdb) {
				continue
			}
			if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
				continue
			}
			if bin := filepath.Dir(initdb); versions[bin] == 0 {
				if versions[bin] = version(ctx, bin); versions[bin] >= oldest {
					found = append(found, bin)
				}
			}
		}
		return found
	}
	onPath := servers(filepath.SplitList(os.Getenv("PATH")))
	var elsewhere []string
	for _, pattern := range places {
		dirs, _ := filepath.Glob(pattern)
		elsewhere = append(elsewhere, servers(dirs)...)
	}
	slices.SortStableFunc(elsewhere, func(a, b string) int { return versions[b] - versions[a] })
	return append(onPath, elsewhere...)
}

var versionPattern = regexp.MustCompile(`\) (\d+)\.?(\d*)`)

// version is in the form of server_version_num, or 0 if bin has no server, as with a client package.
func version(ctx context.Context, bin string) int {
	out, _ := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	match := versionPattern.FindStringSubmatch(string(out))
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	return major*1_00_00 + minor
}
