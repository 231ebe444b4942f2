"""The types of the parameters in a route's path."""

from typing import Annotated

from fastapi import Path

from svmq.api.views.base import WORD_PATTERN

PathWord = Annotated[str, Path(pattern=WORD_PATTERN)]
PathNumber = Annotated[int, Path(ge=0, lt=2**53)]
