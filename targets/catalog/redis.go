package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func redisStrategies() []Strategy {
	s := guardedAccounts().under(models.Rules{Redis: true})
	return []Strategy{
		s.broken("redis/marker", withRedis(markInRedis), lost(),
			"sets the marker in Redis, then writes to Postgres"),
		s.safe("redis/cache", withRedis(cacheInRedis),
			"guards in Postgres; Redis only remembers what has committed"),
		s.broken("redis/lock-never-expires", withRedis(lockInRedis(0)), violates(models.Completes, models.Stuck),
			"takes a lock with no TTL around the guarded write"),
		s.safe("redis/lock-expires", withRedis(lockInRedis(time.Minute)),
			"the lock has a TTL, and the guard in Postgres decides"),
	}
}

type redisHandler func(context.Context, *pgxpool.Pool, *redis.Client, ledger.Event) error

func withRedis(handle redisHandler) targets.Target {
	return inproc.New(func(ctx context.Context, env targets.Env) (inproc.Handler[ledger.Event], error) {
		options, err := redis.ParseURL(env.Vars["REDIS_URL"])
		if err != nil {
			return nil, err
		}
		options.MaxRetries = -1 // the broker retries
		cache := redis.NewClient(options)
		context.AfterFunc(ctx, func() { _ = cache.Close() })
		db, err := inproc.Pool(ctx, env)
		return func(ctx context.Context, e ledger.Event) (any, error) { return nil, handle(ctx, db, cache, e) }, err
	})
}

func markInRedis(ctx context.Context, db *pgxpool.Pool, cache *redis.Client, e ledger.Event) error {
	if fresh, err := cache.SetNX(ctx, "seen:"+e.ID, 1, 24*time.Hour).Result(); err != nil || !fresh {
		return err
	}
	return addDelta(ctx, db, e)
}

// cacheInRedis ignores Redis's errors: without the cache it is only slower.
func cacheInRedis(ctx context.Context, db *pgxpool.Pool, cache *redis.Client, e ledger.Event) error {
	if cache.Exists(ctx, "seen:"+e.ID).Val() > 0 {
		return nil
	}
	if err := atomically(ctx, db, applyOnce, e); err != nil {
		return err
	}
	cache.Set(ctx, "seen:"+e.ID, 1, 24*time.Hour)
	return nil
}

// lockInRedis saves duplicate work. A ttl of 0 means none.
func lockInRedis(ttl time.Duration) redisHandler {
	return func(ctx context.Context, db *pgxpool.Pool, cache *redis.Client, e ledger.Event) error {
		switch mine, err := cache.SetNX(ctx, "lock:"+e.ID, 1, ttl).Result(); {
		case err != nil:
			return err
		case !mine:
			return errBusy
		}
		defer cache.Del(ctx, "lock:"+e.ID)
		return atomically(ctx, db, applyOnce, e)
	}
}
