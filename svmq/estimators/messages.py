"""svmq's errors and cautions, in the forms that scikit-learn's users expect."""

import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from svmq.core.errors import InputError, UsageError
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.reading import ReadOptions

_FLAG = re.compile(r"(?<![\w\"-])--?([A-Za-z][\w-]*)")
_ONE_SPECIAL = r"""--special (?:'(?:[^']|'"'"')*'|[^\s'=]+=[-+\d.e,]*\d)"""
_SPECIAL = re.compile(f"{_ONE_SPECIAL}(?: {_ONE_SPECIAL})*")


class InvalidInputError(InputError, ValueError):
    """The data cannot be used. scikit-learn's tools expect a ValueError for that."""


class InvalidOptionError(UsageError, ValueError):
    """An option is impossible. scikit-learn's tools expect a ValueError for that."""


class ModelWarning(UserWarning):
    """There is something to know about a model, or about the rows that it scored, before relying on it."""


@contextmanager
def raising_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InvalidInputError(in_python_terms(str(error)), error.summary) from None
    except UsageError as error:
        raise InvalidOptionError(in_python_terms(str(error))) from None


def in_python_terms(message: str) -> str:
    """Spell the command's options as keyword arguments, so that --max-rejects becomes `max_rejects`."""

    def respell(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"`{name}`" if name in FitSpec.model_fields or name in ReadOptions.model_fields else flag[0]

    def as_argument(flags: re.Match[str]) -> str:
        return f"`special={shlex.split(flags[0])[1::2]}`"

    return _FLAG.sub(
        respell, _SPECIAL.sub(as_argument, message.replace("--task regression", "svmq.Regressor"))
    )


def warn(cautions: Sequence[str], stacklevel: int) -> None:
    """Give one warning for all the cautions. `stacklevel` counts from the caller."""
    if cautions:
        warnings.warn("\n".join(map(in_python_terms, cautions)), ModelWarning, stacklevel=stacklevel + 1)
