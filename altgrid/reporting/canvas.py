"""The look that all figures share, and how they are saved."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font, get_font_names
from PIL import Image

from altgrid.files import Location, write_bytes
from altgrid.labels import SYNTHETIC
from altgrid.reporting.page import webp

# Okabe and Ito's colours, which stay distinct with colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#777777",
)  # fmt: skip
_CHINESE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "SimHei", "Hiragino Sans GB",
    "Arial Unicode MS", "WenQuanYi Micro Hei",
)  # fmt: skip


def new_figure(width: float = 7.2, height: float = 4.0, *, synthetic: bool = False) -> Figure:
    """A figure in inches, free of pyplot's global state. Synthetic data is labelled on it."""
    size = width, height + 0.3 if synthetic else height
    figure = Figure(size, facecolor="white", layout="constrained")
    if synthetic:
        figure.suptitle(SYNTHETIC, color=RED, weight="bold")
    return figure


def png(figure: Figure, dpi: int = 200) -> bytes:
    return _encoded(_drawn(figure, dpi), dpi)


class Picture(NamedTuple):
    png: bytes  # For a file of its own.
    webp: bytes  # For a page.


def pictures(figures: Iterable[tuple[str, Figure]], dpi: int) -> dict[str, Picture]:
    """By name. Matplotlib keeps to this thread, and others encode what it has drawn."""

    def encode(image: Image.Image) -> Picture:
        return Picture(_encoded(image, dpi), webp(image))

    with ThreadPoolExecutor(2) as pool:
        encoded = {name: pool.submit(encode, _drawn(figure, dpi)) for name, figure in figures}
    return {name: picture.result() for name, picture in encoded.items()}


def _drawn(figure: Figure, dpi: int) -> Image.Image:
    """`savefig` would draw twice, the first time only to lay the figure out."""
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _encoded(image: Image.Image, dpi: int) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "png", dpi=(dpi, dpi), compress_level=3)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Location, dpi: int = 200) -> None:
    write_bytes(path, png(figure, dpi))


def printable_names(names: dict[str, str], longest: int = 28) -> tuple[list[str], dict[str, Any]]:
    """Users' names, which are often Chinese and never mathtext, as labels and their text style.

    `names` maps a stand-in to each name, in case no font can draw it.
    """
    installed = get_font_names()
    families = ["DejaVu Sans", *(family for family in _CHINESE_FONTS if family in installed)]
    fonts = [get_font(findfont(family)) for family in families]
    labels = [
        (name if len(name) <= longest else f"{name[: longest - 1]}…")
        if all(any(font.get_char_index(ord(letter)) for font in fonts) for letter in name)
        else stand_in
        for stand_in, name in names.items()
    ]
    return labels, {"fontfamily": families, "parse_math": False, "fontsize": 7.5}
