package snapshot

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/internal/sqltext"
)

var (
	// A dump names the owners and grantees of the server that it came from.
	aboutRoles = regexp.MustCompile(`^(grant|revoke|alter default privileges) | owner to \S+$`)
	// These reach beyond the database that we made.
	outside = regexp.MustCompile(`^((create|drop|alter) (database|tablespace|subscription)|alter system|(drop|alter) (role|user)|(drop|reassign) owned) `)
)

// Load runs a script, such as a schema or the output of pg_dump, on a connection
// of its own. With an error it returns the line at fault.
func Load(ctx context.Context, config *pgconn.Config, script string) (line int, err error) {
	config = config.Copy()
	config.RuntimeParams["client_encoding"] = "UTF8"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	for s := range sqltext.Split(script) {
		err := load(ctx, conn, s)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Position > 0 {
			before := []rune(s.SQL)
			s.Line += strings.Count(string(before[:min(int(refusal.Position)-1, len(before))]), "\n")
		}
		if err != nil {
			return s.Line, err
		}
		line = s.Line
	}
	if conn.TxStatus() != 'I' {
		return line, errors.New("a transaction is still open at the end: add COMMIT")
	}
	return 0, nil
}

func load(ctx context.Context, conn *pgconn.PgConn, s sqltext.Statement) (err error) {
	fingerprint := sqltext.Fingerprint(s.SQL)
	switch command, _, _ := strings.Cut(fingerprint, " "); {
	case command == `\restrict` || command == `\unrestrict`:
	case strings.HasPrefix(command, `\`):
		err = fmt.Errorf("%s is a command of psql and not SQL: remove it, or run psql as the migrate command", command)
	case outside.MatchString(fingerprint):
		err = errors.New("this statement would change the server beyond the database that redeliver made: remove it")
	case command == "copy" && strings.Contains(fingerprint, " from stdin"):
		_, err = conn.CopyFrom(ctx, strings.NewReader(s.Data), s.SQL)
	default:
		err = conn.Exec(ctx, s.SQL).Close()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42704" && conn.TxStatus() == 'I' && aboutRoles.MatchString(fingerprint) {
			return nil
		}
	}
	return err
}
