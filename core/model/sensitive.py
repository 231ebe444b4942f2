"""Cautions about features whose names suggest a characteristic that lending law commonly protects."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from svmq.core.data.labels import quote_some
from svmq.core.data.names import words_of

# Each pattern matches whole words of a name, so `Essex` and `trace_id` are not taken for `sex` and `race`.
_WORDS = {
    "sex": r"sexe?|sexo|gender|(fe)?males?|wom[ae]n|geschlecht|genero",
    "marital status": (
        r"marital|marriage|(un)?married|divorced|widow(ed|er)?|familienstand"
        r"|(marital|civil|family|personal|relationship) ?status|(estado|etat) ?civil|^single$"
    ),
    "race": (
        r"race|racial|ethnic(ity)?|hispanic|latin[oax]|caucasian|asian|african|afam|amind|caste|minority"
        r"|^(black|white)$"
    ),
    "religion": r"religion|religious|faith$|creed|muslim|jewish|christian|catholic|hindu",
    "origin": (
        r"nationality|citizen(ship)?|(im)?migrant|immigration|ancestry|foreigner|^foreign$|^origin$"
        r"|foreign ?(worker|born|national)|(native|birth|origin) ?country|birth ?place"
        r"|(country|state|city|place) ?(of ?)?birth"
        r"|(country ?(of ?)?|national ?|applicant |borrower |customer )origin"
    ),
}
# Prefixes and suffixes that may be attached with no separator, as in `applicantsex` and `RACECODE`.
_BEFORE = r"(co)?(applicant|app|borrower|customer|cust|client|derived|code|is)?"
_AFTER = r"(code|cd|flag|group|type)?"
_NAMED = 10


@lru_cache(10_000)
def characteristic_of(column: str) -> str | None:
    """Name the characteristic that a column seems to be named for, such as "sex" for `CODE_GENDER`."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", column) if not unicodedata.combining(c))
    words = " ".join(words_of(unaccented))
    return next(
        (name for name, its in _WORDS.items() if re.search(rf"\b{_BEFORE}({its}){_AFTER}\b", words)), None
    )


def feature_cautions(columns: Iterable[str]) -> list[str]:
    """Give one caution that names every feature which may be protected, if there are any."""
    found = {column: kind for column in columns if (kind := characteristic_of(column))}
    if not found:
        return []
    return [
        f"The model reads {quote_some(list(found), _NAMED)}, which may stand for {_either(found.values())}. "
        "Lending law often forbids that: check that it is allowed, or train with --protected for "
        f"{'it' if len(found) == 1 else 'each'}."
    ]


def citation_cautions(cited: Mapping[str, int], rows: int) -> list[str]:
    """Warn of each column in a run's reasons that may be protected. `cited` counts the rows citing it."""
    return [
        _describe_citing(column, f", in {count:,} of the {rows:,} rows that have reasons")
        for column, count in cited.items()
        if count and characteristic_of(column)
    ]


def notice_cautions(cited: Iterable[str]) -> list[str]:
    """Warn of each possibly protected column that the reasons for individual decisions cite."""
    return [_describe_citing(column, "") for column in dict.fromkeys(cited) if characteristic_of(column)]


def _describe_citing(column: str, how_often: str) -> str:
    return (
        f'The reasons cite "{column}", which may stand for {characteristic_of(column)}{how_often}: '
        "check that this is allowed before any notice is sent."
    )


def _either(kinds: Iterable[str]) -> str:
    *others, last = dict.fromkeys(kinds)
    return f"{', '.join(others)} or {last}" if others else last
