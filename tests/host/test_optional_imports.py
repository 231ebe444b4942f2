import subprocess
import sys

SCRIPT = """
import sys
from svmq.host.tuning import import_without

import_without("structlog", "rich")
print("structlog" in sys.modules, any(name.startswith("rich") for name in sys.modules))
import rich.console
"""


def test_a_library_is_imported_without_its_optional_dependency_which_stays_available():
    assert subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], text=True) == "True False\n"
