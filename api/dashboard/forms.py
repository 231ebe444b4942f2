"""Reading what a form sent."""

from collections.abc import Collection
from typing import Annotated, Any

from fastapi import Depends, Form, Request
from pydantic import BeforeValidator
from starlette.datastructures import FormData

from svmq.api.views.base import Sentence
from svmq.core.errors import UsageError
from svmq.core.records import Record
from svmq.core.specs.reading import MAX_COLUMNS
from svmq.store.rows.policy_files import read_policy_file

# A form sends a field that was left empty, where a program would leave it out.
BlankIsNone = BeforeValidator(lambda text: text or None)
Reason = Annotated[Sentence, Form()]
Ticked = Annotated[bool, Form()]
LIST_FIELDS = ("ignore", "categorical", "numeric", "increasing", "decreasing", "protected", "keep")

# Six tick boxes for each column of a file, and the other fields.
_MOST_FIELDS = 6 * MAX_COLUMNS + 100


async def _read_form(request: Request) -> FormData:
    return await request.form(max_files=0, max_fields=_MOST_FIELDS)


WholeForm = Annotated[FormData, Depends(_read_form)]


def options_in(form: FormData, names: Collection[str], lists: Collection[str] = ()) -> dict[str, Any]:
    """The fields among `names` that were filled in. Those in `lists` may come many times."""
    options: dict[str, Any] = {}
    for name in names:
        if values := [text for value in form.getlist(name) if (text := str(value).strip())]:
            if any("\0" in value for value in values):
                raise UsageError(f"Invalid {name}: it holds a NUL character.")
            options[name] = values if name in lists else values[0]
    return options


def spec_in(form: FormData, spec: type[Record]) -> Record:
    """A job's options. Whatever is left empty is not said, and so may be inherited."""
    options = options_in(form, spec.model_fields, LIST_FIELDS)
    for name, separator in {"missing": ",", "special": ";"}.items():
        if name in options:
            options[name] = [part.strip() for part in options[name].split(separator) if part.strip()]
    for name in {"grades", "reason_codes"} & options.keys():
        options[name] = read_policy_file(
            name, f"The {name.replace('_', ' ')}", [f"{options[name]}\n".encode()]
        )
    return spec.from_options(**options)
