package command

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// given returns the variables that a process is given.
func given(databaseURL string, more ...map[string]string) (map[string]string, error) {
	u, err := url.Parse(databaseURL)
	if err != nil {
		return nil, errors.New("the database URL is not valid") // err would show the password
	}
	password, _ := u.User.Password()
	vars := map[string]string{
		"DATABASE_URL": databaseURL,
		"PGHOST":       u.Hostname(),
		"PGPORT":       u.Port(),
		"PGUSER":       u.User.Username(),
		"PGPASSWORD":   password,
		"PGDATABASE":   strings.TrimPrefix(u.Path, "/"),
		"PGSSLMODE":    "disable",
	}
	for _, m := range more {
		maps.Copy(vars, m)
	}
	return vars, nil
}

// expander replaces each ${NAME} that is known, once.
func expander(vars map[string]string, instance int) func(string) string {
	pairs := []string{"${INSTANCE}", strconv.Itoa(instance)}
	for name, value := range vars {
		pairs = append(pairs, "${"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace
}

// withoutDatabase drops the inherited variables that could lead past the gate,
// such as PGHOSTADDR and PGSERVICE.
func withoutDatabase(environ []string) []string {
	return slices.DeleteFunc(environ, func(entry string) bool {
		return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "DATABASE_URL=") || strings.HasPrefix(entry, "REDELIVER_POSTGRES=")
	})
}
