"""What several commands do with their arguments."""

from collections.abc import Iterable

from altgrid.errors import AltgridError


def refuse(reason: str, **options: object) -> None:
    """Fail on the first of these options that is given, as it would be ignored."""
    for name, value in options.items():
        if value not in (None, ""):
            raise AltgridError(f"`{name}=` {reason}")


def require_file(name: str, file: object, /, **options: str | None) -> None:
    """Refuse options about a file that is not given."""
    if file is None:
        refuse(f"describes the file given as `{name}=`. Give that too.", **options)


def listed(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names from a list, from text with commas, or from a list of such text."""
    texts = [given] if isinstance(given, str) else given or []
    return tuple(name.strip() for text in texts for name in str(text).split(",") if name.strip())
