"""The `svmq` command."""

import io
import json
import signal
import sys
from typing import Annotated, cast

import typer

import svmq
from svmq.cli import dead_letters, demo, jobs, keys, models, records, schedules, scoring, services, training
from svmq.cli.exit_codes import EXIT_CODES, exit_code_of
from svmq.cli.terminal import say
from svmq.core.errors import SvmqError, UsageError
from svmq.host.bugs import unexpected
from svmq.host.tuning import become_a_command
from svmq.wire.problems import problem_of

app = typer.Typer(
    help="Train support vector machines and score files with them, on Celery workers.",
    epilog="New here? Run `svmq demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (demo, training, scoring, records, services):
    app.add_typer(module.commands)
app.add_typer(jobs.commands, name="jobs")
app.add_typer(dead_letters.commands, name="dead-letters")
app.add_typer(models.commands, name="models")
app.add_typer(schedules.commands, name="schedules")
app.add_typer(keys.commands, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"svmq {svmq.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    become_a_command()
    # Cron often has an ASCII locale, and a label with an accent must not fail a finished job's command.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="svmq")
    except Exception as failure:
        error = failure if isinstance(failure, SvmqError) else unexpected(failure)
        say(str(error), style="red")
        if "--json" in sys.argv and not getattr(error, "shown", False):
            print(json.dumps({"error": str(error), "type": problem_of(error).uri}))
        sys.exit(exit_code_of(error))
    except SystemExit as ending:
        if ending.code == EXIT_CODES[UsageError] and "--json" in sys.argv:
            print(json.dumps({"error": "The command line is invalid.", "type": problem_of(UsageError()).uri}))
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
