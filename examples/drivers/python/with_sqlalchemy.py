"""Credits accounts through SQLAlchemy's ORM."""

import json
import os
import sys
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, Column, DateTime, Text, create_engine
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import declarative_base, sessionmaker

Base: Any = declarative_base()
Session = sessionmaker(create_engine("postgresql://", pool_pre_ping=True))  # the PG* variables say where


class Account(Base):
    __tablename__ = "accounts"
    id = Column(Text, primary_key=True)
    balance = Column(BigInteger)
    updated_at = Column(DateTime(timezone=True), onupdate=lambda: datetime.now(UTC))


class ProcessedEvent(Base):
    __tablename__ = "processed_events"
    id = Column(Text, primary_key=True)


def handle(event: dict[str, Any]) -> None:
    with Session.begin() as session:
        if session.get(ProcessedEvent, event["id"]):
            return
        session.add(ProcessedEvent(id=event["id"]))
        account = session.get(Account, event["account"])
        if os.getenv("BROKEN"):
            account.balance += event["amount"]  # added in Python, to a balance that may be stale
        else:
            account.balance = Account.balance + event["amount"]


for line in sys.stdin:
    message = json.loads(line)
    answer = {"delivery": message["delivery"], "ack": True}
    try:
        handle(message["body"])
    except SQLAlchemyError as error:
        answer.update(ack=False, error=str(error))
    print(json.dumps(answer), flush=True)
