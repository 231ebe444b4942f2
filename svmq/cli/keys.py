"""`svmq keys`."""

from typing import Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_key
from svmq.cli.terminal import emit, local_time, say, show, show_table
from svmq.core.records import Json
from svmq.core.specs.roles import Role

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

ROLE_HELP = (
    "Each role includes those before it. predict adds online predictions, score its own scoring jobs, "
    "and review everyone's."
)
KeyName = Annotated[str, typer.Argument(metavar="NAME", help="Whose key it is, as logs and history show it.")]


@commands.command()
def create(
    name: KeyName,
    role: Annotated[Role, typer.Option(help=ROLE_HELP)],
    json: options.Json = False,
) -> None:
    """Make a key and print it. It cannot be shown again.

    \b
    Example:
      svmq keys create loan-portal --role predict
    """
    with svmq.Client() as client:
        emit(client.keys.create(name, role), json, lambda made: print(made["key"]))
    say("Keep it now: only its hash is stored. Use it as SVMQ_API_KEY.")


@commands.command("list")
def list_keys(json: options.Json = False) -> None:
    """List the keys by name."""
    with svmq.Client() as client:
        emit(client.keys.list(), json, _show_keys)


def _show_keys(keys: list[Json]) -> None:
    rows = (
        (key.name, key.role, local_time(key.created_at), key.created_by, local_time(key.revoked_at))
        for key in map(read_key, keys)
    )
    show_table(["Name", "Role", "Made", "By", "Revoked"], rows, "No keys yet: `svmq keys create` makes one.")


@commands.command()
def revoke(name: KeyName, json: options.Json = False) -> None:
    """Stop a key from working."""
    with svmq.Client() as client:
        emit(client.keys.revoke(name), json, lambda key: show(f'Key "{read_key(key).name}" is revoked.'))
