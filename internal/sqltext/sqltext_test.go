package sqltext

import (
	"fmt"
	"slices"
	"testing"
)

func TestFingerprint(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE t2\n  SET n = n + $1 /* why */ WHERE id = 'it''s'; -- done": "update t2 set n = n + ? where id = ?",
		`SELECT E'a\'b', -1.5e3, $x$ ; $x$, "Col1" FROM t`:                  `select ?, ?, ?, "col1" from t`,
		`SAVEPOINT "s140735_x1"`:                                            "savepoint ?",
		`RELEASE SAVEPOINT sa_savepoint_12`:                                 "release savepoint ?",
		`ROLLBACK TO SAVEPOINT active_record_1`:                             "rollback to savepoint ?",
		"SELECT 'never closed":                                              "select ?",
		"-- ping":                                                           "",
	} {
		if got := Fingerprint(sql); got != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

func TestIsSetup(t *testing.T) {
	for want, all := range map[bool][]string{
		true: {
			";", "SELECT 1", "SET LOCAL x = 1", "SHOW standard_conforming_strings", "select pg_catalog.version()", "SELECT current_schema()",
			"SELECT t.oid FROM pg_type t JOIN pg_namespace n ON true", "SELECT pg_advisory_unlock_all();\nCLOSE ALL;\nUNLISTEN *;\nRESET ALL;",
		},
		false: {
			"SELECT 1 FROM processed WHERE id = 1", "SELECT pg_catalog.pg_advisory_lock(1)", "SET x = 1; UPDATE t SET n = 1",
			"WITH x AS (SELECT FROM pg_class) INSERT INTO t SELECT FROM x", "SELECT apply(1)", "COMMIT", "SELECT * FROM pg_typewriters",
		},
	} {
		for _, sql := range all {
			if IsSetup(Fingerprint(sql)) != want {
				t.Errorf("%q: want %v", sql, want)
			}
		}
	}
}

func TestTablesInText(t *testing.T) {
	f := Fingerprint(`WITH old AS (DELETE FROM ONLY public."Processed" WHERE at < now() RETURNING *) INSERT INTO archive SELECT 'inbox' FROM old`)
	if !Prunes(f, "Processed") || Prunes(f, "archive") || !Mentions(f, "logs.archive") || Mentions(f, "inbox") || !Writes(f) || Writes("select n from t for update skip locked") {
		t.Error(f)
	}
}

func TestSplit(t *testing.T) {
	script := "-- a; comment\nCREATE RULE r AS ON DELETE TO t DO (a; b);\n\n\\restrict x\nCOPY t FROM stdin;\n1;\n\\.\nSELECT ';', $$;$$\n"
	var got []string
	for s := range Split(script) {
		got = append(got, fmt.Sprintf("%d %.11s|%s", s.Line, s.SQL, s.Data))
	}
	if want := []string{"2 CREATE RULE|", `4 \restrict x|`, "5 COPY t FROM|1;\n", "8 SELECT ';',|"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add("COPY t FROM stdin;\n\\.\nSELECT E'\\', $a$ /* \"")
	f.Fuzz(func(t *testing.T, sql string) {
		IsSetup(Fingerprint(sql))
		size := 0
		for s := range Split(sql) {
			size += len(s.SQL) + len(s.Data)
		}
		if size > len(sql) {
			t.Errorf("%q grew", sql)
		}
	})
}
