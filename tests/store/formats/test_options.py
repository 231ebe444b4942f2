import pytest
from pydantic import ValidationError

from svmq.core.specs.reading import ReadOptions


@pytest.mark.parametrize("spelling", ["tab", "TAB", "\\t", "\t"])
def test_a_tab_can_be_typed_as_a_word(spelling):
    assert ReadOptions(separator=spelling).separator == "\t"


@pytest.mark.parametrize(
    "options",
    [{"encoding": "latin-99"}, {"encoding": "zip"}, {"separator": ";;"}, {"header_row": 0}, {"columns": ()}],
)
def test_impossible_options_are_refused_before_any_file_is_read(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)
