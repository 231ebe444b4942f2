"""What a schedule asks for, when its slots fall, and the paths that they name."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import ConfigDict, Field, field_validator, model_validator

from svmq.core.errors import UsageError
from svmq.core.monitoring.drift import PSI_LIMIT
from svmq.core.records import Json, Positive, Share
from svmq.core.specs.jobs import ScoreOptions
from svmq.core.specs.option_types import Name
from svmq.core.specs.reading import ReadOptions

REMEMBERED_SLOTS = 32
_LOOK_BACK_SECONDS = 35 * 86_400
_LONGEST_LOOK_SECONDS = 10
_PAUSE_PER_SECOND_OF_LOOKING, _LONGEST_PAUSE_SECONDS = 5, 600
_WATCH_SECONDS = 86_400
_DATE = re.compile(r"\{date(?P<days>[+-]\d{1,3})?(?::(?P<format>[^{}]+))?\}")
_ANY_DAY = datetime(2030, 1, 1, tzinfo=UTC)

Line = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]+$")]
WebhookFormat = Literal["json", "slack", "teams", "google-chat"]


class ScheduleSpec(ScoreOptions):
    """The three paths may hold `{date}`, `{date:%Y%m%d}` or `{date-1}`: the slot's day in its time zone."""

    # FastAPI cannot take a deferred model as a request's body.
    model_config = ConfigDict(defer_build=False)

    name: Name
    cron: Line
    timezone: Line = "UTC"
    input: Line
    query: Annotated[
        str | None,
        Field(
            max_length=100_000,
            pattern=r"^[^\x00]+$",
            description="For a sql:// input. `:date` is the slot's day",
        ),
    ] = None
    output: Line
    marker: Annotated[Line | None, Field(description="A file or table that says the input is complete")] = (
        None
    )
    settle_seconds: Annotated[float, Field(ge=0, le=86_400)] = 60
    deadline_minutes: Annotated[Positive, Field(le=44_640)] = 240
    max_psi: Positive = PSI_LIMIT
    max_fall: Share = 0.25
    shadow: Annotated[Line | None, Field(description="A version that scores the same file")] = None
    webhook: Line | None = None
    webhook_format: Annotated[WebhookFormat | None, Field(description="By default, by its host")] = None
    reading: ReadOptions = Field(default_factory=ReadOptions)

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str) -> str:
        try:
            if len(cron.split()) == 5 and next(CronSim(cron, _ANY_DAY), None):
                return cron
        except (CronSimError, ValueError):
            pass
        raise ValueError('--cron takes five fields that name a real time, such as "30 2 * * *"')

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'"{name}" is not a time zone such as Europe/Berlin or UTC') from None
        return name

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: str | None) -> str | None:
        if url and not (url.startswith(("http://", "https://")) and urlsplit(url).hostname):
            raise ValueError("--webhook must begin with http:// or https://")
        return url

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        for pattern in filter(None, (self.input, self.output, self.marker)):
            if re.search("[{}]", _DATE.sub("", pattern)):
                raise ValueError(f"{pattern} may hold only {{date}}, {{date:%Y%m%d}} or {{date-1}} in braces")
        if self.output in (self.input, self.marker):
            raise ValueError("The output would replace the input: write to another path")
        return self

    def changed(self, changes: Json) -> "ScheduleSpec":
        """Apply changes, of which None restores a default. Options in `reading` change one by one too."""
        if changes.get("name", self.name) != self.name:
            raise UsageError("A schedule keeps its name.")
        options = self.as_json() | changes
        if isinstance(reading := changes.get("reading"), dict):
            merged = self.as_json()["reading"] | reading
            options["reading"] = {name: value for name, value in merged.items() if value is not None}
        return ScheduleSpec.from_options(**options)

    @property
    def reach(self) -> tuple[object, ...]:
        """Give all the options that decide what the schedule reads, replaces and calls."""
        return self.input, self.query, self.output, self.overwrite, self.marker, self.webhook

    @property
    def places(self) -> set[str]:
        return set(filter(None, (self.input, self.output, self.marker, self.webhook)))

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, ZoneInfo(self.timezone))

    def slots_after(self, moment: float) -> Iterator[float]:
        """Give the slots after a moment.

        A time of day that a clock change repeats comes once, and one that it skips comes right after the
        change.
        """
        slots = (slot.timestamp() for slot in CronSim(self.cron, self.local(moment)))
        return (slot for slot in slots if slot > moment)

    def slot_before(self, slot: float) -> float | None:
        """Give the previous slot, or None for a run that was started by hand between the slots."""
        if next(self.slots_after(slot - 1)) != slot:
            return None
        return next(CronSim(self.cron, self.local(slot), reverse=True)).timestamp()

    def day_of(self, moment: float) -> tuple[float, float]:
        """Give the times when the moment's day begins and ends in the schedule's zone."""
        midnight = self.local(moment).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()

    def has_several_slots_on_day_of(self, moment: float) -> bool:
        start, end = self.day_of(moment)
        _, second = islice(self.slots_after(start - 1), 2)
        return second < end

    def due_slots(self, first: float, now: float) -> list[float]:
        """List the last few slots from `first` up to now."""
        due = deque([first], REMEMBERED_SLOTS)
        for slot in self.slots_after(max(first, now - _LOOK_BACK_SECONDS)):
            if slot > now:
                break
            due.append(slot)
        return list(due)

    @property
    def look_seconds(self) -> float:
        """Return the shortest interval between two polls of an input."""
        return min(_LONGEST_LOOK_SECONDS, self.settle_seconds / 10)

    def pause_after_look(self, took_seconds: float) -> float:
        """Return the wait before the next poll. Polling a table reads it all, so a slow poll waits longer."""
        return max(
            self.look_seconds, min(_PAUSE_PER_SECOND_OF_LOOKING * took_seconds, _LONGEST_PAUSE_SECONDS)
        )

    @property
    def queries_by_day(self) -> bool:
        return ":date" in (self.query or "")

    def watch_end(self, path: str, taken_at: float) -> float:
        """Return the time until which a change to an input that was already read is reported.

        The watch ends sooner if the next slot reads the same input, as the change may be meant for that slot.
        """
        following = next(self.slots_after(taken_at))
        other_rows = self.queries_by_day and self.day_of(following) != self.day_of(taken_at)
        if other_rows or self.path(self.input, following) != path:
            return taken_at + _WATCH_SECONDS
        return taken_at + min(60 * self.deadline_minutes, (following - taken_at) / 2)

    def path(self, pattern: str, slot: float) -> str:
        def fill(found: re.Match[str]) -> str:
            day = self.local(slot) + timedelta(days=int(found["days"] or 0))
            return day.strftime(found["format"] or "%Y-%m-%d")

        return _DATE.sub(fill, pattern)
