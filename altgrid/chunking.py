"""Reading Zarr v2 chunks without the Zarr library.

That library passes every chunk through one event loop, which costs several times the decoding and
makes threads queue. A tile or a cell's series needs dozens of small chunks.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numcodecs import Blosc
from numcodecs.abc import Codec
from numpy.typing import NDArray
from upath import UPath

from altgrid.errors import DamagedError

Check = Callable[[tuple[int, ...], bytes | None], None]
"""Given a chunk's index and its bytes, or None if it is absent. Raises ValueError for a bad one."""


def tile_counts(shape: Sequence[int], size: int) -> tuple[int, int]:
    """How many square chunks lie down and across a map."""
    rows, columns = shape
    return -(-rows // size), -(-columns // size)


def require_present(index: tuple[int, ...], content: bytes | None) -> None:
    if content is None:
        raise ValueError("it is absent")


def read_chunks(
    folder: Path | UPath,
    chunk_shape: Sequence[int],
    codec: Codec,
    spans: Sequence[range],
    out: NDArray,
    *,
    remedy: str,
    check: Check = require_present,
) -> None:
    """Fill `out` with the cells at `spans`, one rising range for each axis, of a stored array.

    A chunk that is absent, and that `check` lets pass, reads as NaN, or as 0 in whole numbers.
    """
    touched = [tuple(zip(*p, strict=True)) for p in product(*map(pieces, spans, chunk_shape))]
    keys = [".".join(map(str, index)) for index, _, _ in touched]
    chunk, contents = np.empty(chunk_shape, out.dtype), _contents(folder, keys)
    decoded = None  # What `chunk` holds. Flags are often the same year after year.
    for (index, source, target), key, content in zip(touched, keys, contents, strict=True):
        try:
            check(index, content)
            if content is None:
                out[target] = np.nan if out.dtype.kind == "f" else 0
                continue
            if content != decoded:
                decode(codec, decoded := content, chunk)
            out[target] = chunk[source]
        except (RuntimeError, ValueError) as error:
            raise DamagedError(f"{folder / key} is damaged ({error}). {remedy}") from error


def _contents(folder: Path | UPath, keys: list[str]) -> Iterator[bytes | None]:
    if isinstance(folder, Path):
        for key in keys:
            try:
                with open(f"{folder}/{key}", "rb", buffering=0) as file:
                    yield file.read()
            except FileNotFoundError:
                yield None
        return
    paths = [f"{folder.path}/{key}" for key in keys]
    for content in folder.fs.cat_ranges(paths, None, None, on_error="return"):  # All at once.
        if isinstance(content, FileNotFoundError):
            yield None
        elif isinstance(content, Exception):
            raise content
        else:
            yield content


def pieces(span: range, chunk: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: each chunk's number, what is wanted of it, and its place in the span."""
    found, done = [], 0
    while done < len(span):
        number, first = divmod(span[done], chunk)
        count = min(len(range(first, chunk, span.step)), len(span) - done)
        source = slice(first, first + count * span.step, span.step)
        found.append((number, source, slice(done, done + count)))
        done += count
    return found


def decode(codec: Codec, content: bytes, out: NDArray | None = None) -> bytes:
    """A damaged chunk raises RuntimeError or ValueError."""
    # Blosc's header holds the stored length. Its decoder would read on past the end of less.
    stated = int.from_bytes(content[12:16], "little") if isinstance(codec, Blosc) else len(content)
    if not content or len(content) != stated:
        raise RuntimeError("a chunk is cut short")
    holds = int.from_bytes(content[4:8], "little")
    if isinstance(codec, Blosc) and out is not None and holds != out.nbytes:
        raise RuntimeError("a chunk has the wrong size")
    return codec.decode(content, out)
