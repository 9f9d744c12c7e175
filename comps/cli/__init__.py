"""The `comps` command. Each subcommand parses, calls one API function and prints."""

import atexit
import gc
import logging
import os
from importlib import import_module
from typing import Any

import click

from comps.errors import CompsError, suggest
from comps.progress import log

# Work is spread over cores by task. Libraries' own threads would only spin against those.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# The last collection would walk every imported module, which takes a tenth of a query.
atexit.register(gc.freeze)

_COMMANDS = (
    "demo",
    "inspect",
    "build-index",
    "query",
    "value",
    "sql",
    "info",
    "serve",
    "builds",
    "train",
    "evaluate",
    "tune",
    "additions",
)


def _hush(context: click.Context, _: click.Parameter, quiet: bool) -> None:
    if quiet or context.parent is None:
        log.setLevel(logging.WARNING if quiet else logging.INFO)


_QUIET = click.Option(
    ["-q", "--quiet"],
    is_flag=True,
    expose_value=False,
    callback=_hush,
    help="Show no progress, only warnings.",
)


class _Commands(click.Group):
    """Imports a command's module only when it is wanted, and reports errors in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"comps.cli.{cmd_name.replace('-', '_')}").command
        if _QUIET not in command.params:
            command.params.append(_QUIET)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {suggest(args[0], _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CompsError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from None


@click.group(
    cls=_Commands, params=[_QUIET], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="comps")
def main() -> None:
    """Find comparable sales, adjust them to a subject, and value it."""
