"""comps.toml, whose keys are the flags of build-index, as the defaults of a command."""

from pathlib import Path
from typing import Any

import click

from comps.errors import CompsError, suggest

DEFAULT_FILE = Path("comps.toml")
_PATHS = ("sales", "parcels", "additions", "index", "summary")


def _anchored(name: str, value: Any, folder: Path) -> Any:
    """A path counts from the file, so that a timer may start the command anywhere."""
    if isinstance(value, list):
        return [_anchored(name, item, folder) for item in value]
    if name in _PATHS:
        return str(folder / str(value))
    if name in ("images", "map_images", "encoder"):
        date, equals, rest = str(value).partition("=")
        prefix, where = (
            (date + equals, rest) if equals and date[:4].isdecimal() else ("", str(value))
        )
        return prefix + str(folder / where) if (folder / where).exists() else value
    return value


def read_config(files: tuple[Path, ...]) -> dict[str, Any]:
    """The named files, the later over the earlier; with none, ./comps.toml if it is there."""
    values: dict[str, Any] = {}
    for file in files or ([DEFAULT_FILE] if DEFAULT_FILE.is_file() else []):
        import tomllib

        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise CompsError(f"{file}: not a readable TOML file: {error}") from None
        for key, value in table.items():
            name = key.replace("-", "_").lower()
            values[name] = _anchored(name, value, file.parent)
    return values


def use_as_defaults(context: click.Context, files: tuple[Path, ...]) -> None:
    from comps.cli.build_index import command as build_index

    values, known = read_config(files), {str(p.name): p for p in build_index.params}
    context.default_map = values
    for name, value in values.items():
        if name not in known:
            raise CompsError(f"The config file has an unknown key, {name}. {suggest(name, known)}")
        if isinstance(value, dict):
            for stray in value.keys() & known.keys():
                raise CompsError(f"In the config file, move {stray} above the line [{name}].")
            values[name] = [f"{role}={header}" for role, header in value.items()]
        elif known[name].multiple != isinstance(value, list):
            values[name] = [value] if known[name].multiple else "-".join(map(str, value))


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=lambda context, _, files: use_as_defaults(context, files),
    help="A TOML file of inputs and settings. [default: comps.toml]",
)
