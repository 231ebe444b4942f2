"""Which answers are kept while the database is silent, and which are not."""

import asyncio
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from svmq.api.http import recent
from svmq.core.errors import NotFoundError
from svmq.store.db.database import DatabaseOutageError
from tests.support.waiting import PATIENCE_SECONDS


class Source:
    """A query that gives or raises `answer`, once it is `thawed`."""

    def __init__(self):
        self.answer, self.thawed = "old", threading.Event()
        self.thawed.set()
        self.recent = recent.Recent(SimpleNamespace(read=nullcontext))

    def __call__(self, *_):
        self.thawed.wait(PATIENCE_SECONDS)
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer

    async def get(self, argument="key"):
        return await self.recent.get(self, argument)


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setattr(recent, "FRESH_SECONDS", 0)
    monkeypatch.setattr(recent, "OUTAGE_RETRY_SECONDS", 0)
    monkeypatch.setattr(recent, "PATIENCE_SECONDS", PATIENCE_SECONDS)
    return Source()


def test_only_the_first_request_waits_for_a_frozen_database(source, monkeypatch):
    async def check():
        assert [await source.get(name) for name in "ab"] == ["old", "old"]
        source.thawed.clear()
        source.answer = "new"
        monkeypatch.setattr(recent, "PATIENCE_SECONDS", 0.01)
        assert await source.get("a") == "old"
        monkeypatch.setattr(recent, "PATIENCE_SECONDS", 2 * PATIENCE_SECONDS)
        assert [await source.get(name) for name in "ab"] == ["old", "old"]
        source.thawed.set()

    asyncio.run(check())


def test_what_is_gone_does_not_come_back_in_an_outage(source):
    async def check():
        await source.get()
        for source.answer in (NotFoundError("No such alias."), DatabaseOutageError("Down.")):
            with pytest.raises(type(source.answer)):
                await source.get()

    asyncio.run(check())


def test_the_first_request_after_an_old_outage_gets_a_fresh_answer(source, monkeypatch):
    async def check():
        await source.get()
        source.thawed.clear()
        source.answer = DatabaseOutageError("Down.")
        monkeypatch.setattr(recent, "PATIENCE_SECONDS", 0)
        assert await source.get() == "old"
        source.thawed.set()
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
        monkeypatch.setattr(recent, "PATIENCE_SECONDS", PATIENCE_SECONDS)

        source.answer = None
        assert await source.get() is None

    asyncio.run(check())
