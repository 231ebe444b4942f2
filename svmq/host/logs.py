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


def _name_exception(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Log where an exception arose, but not its message, which may quote a customer's value."""
    info = event.pop("exc_info", None)
    kind, _error, trace = info if isinstance(info, tuple) else sys.exc_info()
    if info and kind is not None:
        frames = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_tb(trace)]
        event.update(exception=kind.__name__, stack=frames[-10:])
    return event
