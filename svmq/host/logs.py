"""The services' logs: one JSON object a line, on standard error."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, WrappedLogger


def configure_logs(quiet: bool = False) -> None:
    level = logging.WARNING if quiet else logging.INFO
    common: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _name_exception,
        structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=common,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *common]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def origin_of(error: BaseException) -> EventDict:
    """Return an error's type and stack as log fields. Its message may hold customer data, so is omitted."""
    frames = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    return {"exception": type(error).__name__, "stack": frames[-10:]}


def _name_exception(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    info = event.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else sys.exception()
    if info and error is not None:
        event.update(origin_of(error))
    return event
