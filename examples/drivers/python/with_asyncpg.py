"""Credits accounts through an asyncpg pool, with a task per delivery."""

import asyncio
import json
import os
import sys
from typing import Any

import asyncpg

# A deadlock is a PostgresError too, and is no sign that the event was seen before.
DUPLICATE = asyncpg.PostgresError if os.getenv("BROKEN") else asyncpg.UniqueViolationError


async def handle(pool: asyncpg.Pool, message: dict[str, Any]) -> None:
    event = message["body"]
    answer = {"delivery": message["delivery"], "ack": True}
    try:
        async with pool.acquire() as connection, connection.transaction():
            await connection.execute("INSERT INTO processed_events (id) VALUES ($1)", event["id"])
            await connection.execute(
                "UPDATE accounts SET balance = balance + $1 WHERE id = $2", event["amount"], event["account"]
            )
    except DUPLICATE:
        pass
    except Exception as error:
        answer.update(ack=False, error=repr(error))
    print(json.dumps(answer), flush=True)


async def main() -> None:
    async with asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=2) as pool, asyncio.TaskGroup() as tasks:
        while line := await asyncio.to_thread(sys.stdin.readline):
            tasks.create_task(handle(pool, json.loads(line)))


asyncio.run(main())
