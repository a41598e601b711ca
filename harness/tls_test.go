package harness_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/targets/inproc"
)

// A given server that takes nothing but SCRAM over TLS, and has a database that is not ours.
func TestAGivenServerWithTLSAndSCRAM(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server, err := postgres.Open(ctx, "local")
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	t.Cleanup(func() { _ = server.Close() })
	admin := connect(t, server.URL())

	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for file, content := range map[string][]byte{
		"server.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		"server.key":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"pg_hba.conf": []byte("hostssl all all 127.0.0.1/32 scram-sha-256\nlocal all all scram-sha-256"),
	} {
		// The server writes them, so that they are its own user's.
		copyOut := fmt.Sprintf(`COPY (SELECT regexp_split_to_table('%s', '\n')) TO PROGRAM 'umask 077; cat > %s'`, content, file)
		if _, err := admin.Exec(ctx, copyOut); err != nil {
			t.Fatal(err)
		}
	}
	for _, sql := range []string{"ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()", "CREATE TABLE accounts AS SELECT 42 AS balance"} {
		if _, err := admin.Exec(ctx, sql); err != nil {
			t.Fatal(err)
		}
	}
	u, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	u.RawQuery = "sslmode=require"
	for tries := 0; ; tries++ { // until the reload has taken
		conn, err := pgx.Connect(ctx, u.String())
		if err == nil {
			_ = conn.Close(ctx)
			break
		} else if tries == 1000 {
			t.Fatal(err)
		}
	}

	const everything = `SELECT string_agg(datname, ' ' ORDER BY 1) || (SELECT string_agg(balance::text, ' ') FROM accounts) FROM pg_database`
	var before, after string
	if err := admin.QueryRow(ctx, everything).Scan(&before); err != nil {
		t.Fatal(err)
	}
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return guarded(add+` AND (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())`)(ctx, db, d)
	}))
	cfg.Postgres, cfg.Rules.Ignore = u.String(), []string{"applied"}
	r := run(t, cfg)
	expect(t, r, "pass")
	if password, _ := u.User.Password(); strings.Contains(compact(t, r), password) {
		t.Error("the result holds the password")
	}
	if err := admin.QueryRow(ctx, everything).Scan(&after); err != nil || after != before {
		t.Errorf("the server held %q and now holds %q (%v)", before, after, err)
	}
}
