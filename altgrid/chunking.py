"""Reading Zarr chunks without the Zarr library: where they lie, and what they hold."""

from collections.abc import Sequence

from numcodecs import Blosc
from numcodecs.abc import Codec
from numpy.typing import NDArray


def tile_counts(shape: Sequence[int], size: int) -> tuple[int, int]:
    """How many square chunks lie down and across a map."""
    rows, columns = shape
    return -(-rows // size), -(-columns // size)


def pieces(span: range, chunk: int, start: int = 0) -> list[tuple[int, slice, slice]]:
    """Along one axis: each chunk's number, what is wanted of it, and its place from `start`."""
    found, done = [], 0
    while done < len(span):
        number, first = divmod(span[done], chunk)
        count = min(len(range(first, chunk, span.step)), len(span) - done)
        source = slice(first, first + count * span.step, span.step)
        found.append((number, source, slice(start + done, start + done + count)))
        done += count
    return found


def decode(codec: Codec, content: bytes, out: NDArray | None = None) -> bytes:
    """A damaged chunk raises RuntimeError or ValueError."""
    # Blosc's header holds the stored length. Its decoder would read on past the end of less.
    stated = int.from_bytes(content[12:16], "little") if isinstance(codec, Blosc) else len(content)
    if not content or len(content) != stated:
        raise RuntimeError("a chunk is cut short")
    return codec.decode(content, out)
