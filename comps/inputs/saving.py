"""Writes how to read a market into comps.toml, and leaves the rest of that file as it is."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from comps.errors import CompsError
from comps.files import check_output, replacing
from comps.inputs.schema import Reading


def save_reading(
    config: Path, files: Mapping[str, str | Path], reading: Reading, settings: Mapping[str, Any]
) -> None:
    """`files` has the paths of `sales` and `parcels`, which are stored relative to `config`."""
    home, config = config.parent.resolve(), config.resolve()
    check_output(config, ())
    try:
        document = tomlkit.parse(config.read_text("utf-8-sig") if config.exists() else "")
    except (TOMLKitError, UnicodeError) as error:
        raise CompsError(f"{config}: not a readable TOML file ({error}). Mend it first.") from None
    # A link such as latest.csv is saved as the link, since tomorrow it leads to another export.
    values: dict[str, Any] = {
        name: Path(os.path.relpath(path, home)).as_posix() for name, path in files.items()
    }
    values |= {field.name: getattr(reading, field.name) for field in fields(Reading)}
    values |= {"ignore": list(reading.ignore), **settings}
    columns = values.pop("columns")
    for name, value in values.items():
        if value:
            document.pop(name.replace("_", "-") if "_" in name else "", None)
            document[name] = value
    if not isinstance(document.setdefault("columns", tomlkit.table()), dict):
        raise CompsError(f"{config}: columns must be a table, under the line [columns].")
    mapping: Any = document["columns"]
    for role in [role for role in mapping if role not in columns]:
        del mapping[role]
    mapping.update(
        {role: header for role, header in columns.items() if mapping.get(role) != header}
    )
    with replacing(config) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
