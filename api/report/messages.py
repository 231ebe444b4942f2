"""Rewording a message that was written for a terminal, for someone who reads it on paper."""

import re

# Match options and `commands`. Double-quoted text is the user's own, and is matched only to leave it alone.
TERMS_OF_A_MESSAGE = r'"[^"]*"|`[^`]+`|(?<![\w/-])(?:--[A-Za-z][a-z0-9-]*|-C\b)'
# These phrases read better whole than with only their option put in words.
_PHRASES = {
    "leave it out with --ignore": "leave it out",
    "train with --protected for it": "declare it protected",
    "train with --protected for each": "declare each protected",
    "check --increasing and --decreasing": "check the declared direction",
    "keep them together with --group": "name the column that identifies a borrower",
    "--time validates": "naming it as the time column validates",
    "--cv 0": "training with no folds",
}
_FOUND = re.compile("|".join([*map(re.escape, _PHRASES), TERMS_OF_A_MESSAGE]))


def in_words(message: str) -> str:
    return _FOUND.sub(lambda found: _reworded(found[0]), message)


def _reworded(term: str) -> str:
    if term.startswith('"'):
        return term
    if term.startswith("`"):
        return in_words(term.strip("`"))
    return _PHRASES.get(term) or f"the {term.lstrip('-').replace('-', ' ')} setting"
