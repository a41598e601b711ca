package postgres

import "context"

// Size returns the bytes that the run's databases take: on a server of ours, all of redeliver's.
func (s *Server) Size(ctx context.Context) (bytes int, err error) {
	names := "redeliver_%"
	if first := s.claim.name(1); !s.Owned() {
		names = first[:len(first)-1] + "%"
	}
	err = s.admin.QueryRow(ctx, "SELECT coalesce(sum(pg_database_size(oid)), 0)::int8 FROM pg_database WHERE datname LIKE $1", names).Scan(&bytes)
	return bytes, err
}
