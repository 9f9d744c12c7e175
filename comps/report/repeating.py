"""The command that gives an answer again."""

import shlex
from typing import Any


def repeating_command(question: dict[str, Any], build: str) -> list[str]:
    """In parts between which a line may break, quoted for a POSIX shell."""
    parts = [["comps", "query"]]
    for name, given in question.items():
        flag = "--" + name.replace("_", "-")
        if name == "attributes":
            parts += [["--set", f"{attribute}={cell}"] for attribute, cell in given.items()]
        elif given is True:
            parts.append([flag])
        else:
            parts += [[flag, str(one)] for one in (given if isinstance(given, list) else [given])]
    return [shlex.join(part) for part in (*parts, ["--build", build])]
