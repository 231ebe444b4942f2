"""What the import contracts cannot see."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_only_the_store_calls_a_sessions_methods():
    sources = [path for room in ("api", "worker") for path in (ROOT / room).rglob("*.py")]

    assert sources
    assert [str(path) for path in sources if re.search(r"\bsession\.\w+\(", path.read_text())] == []
