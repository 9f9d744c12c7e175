"""The errors that comps raises on purpose."""

from collections.abc import Iterable


class CompsError(Exception):
    """Something the user can put right. The message says what is wrong, where, and what to do."""


class DamagedError(CompsError):
    """A stored file is not as it was written."""


class RefusedError(CompsError):
    """The work could be done, but looks too costly or too wrong to do unasked."""


class CorruptImageError(CompsError):
    """An image cannot be decoded, or is too large to try."""


def unwritten(path: object, error: Exception) -> CompsError:
    """For libraries that report a full disk as an error of their own, often without naming it."""
    reason = str(error).partition("\n")[0]
    return CompsError(f"{path} could not be written ({reason}). Check that the disk has room.")


def suggest(word: str, choices: Iterable[str], *, most: int = 25) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or else lists the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.75):
        return f"Did you mean {by_folded[close[0]]}?"
    shown = list(by_folded.values())
    return f"Known: {', '.join(shown[:most]) or 'none'}{', ...' if len(shown) > most else ''}."
