"""One-file HTML pages that work offline. All text is escaped unless it is `Markup`."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from io import BytesIO
from typing import Any

import pandas as pd
from markupsafe import Markup
from PIL import Image

from altgrid.files import Location, write_bytes
from altgrid.labels import SYNTHETIC

WIDEST_PICTURE = 1600  # pixels: sharp at the page's width

_DOCUMENT = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="generator" content="altgrid">
<title>{title}</title><link rel="icon" href="data:,"><style>{style}</style></head>
<body>{banner}
<header><h1>{title}</h1><p class="subtitle">{subtitle}</p><nav>{contents}</nav></header>
<main>
{blocks}
</main><script>{script}</script></body></html>
""")
_BANNER = Markup('<p class="synthetic">{}</p>').format(SYNTHETIC)


def asset(name: str) -> Markup:
    """A style sheet, script or fragment that ships with altgrid."""
    return Markup((files("altgrid.reporting") / "assets" / name).read_text("utf-8"))


def webp(image: Image.Image) -> bytes:
    """A picture as a page holds it, in a fraction of the size of a PNG."""
    shown, buffer = image.convert("RGB"), BytesIO()
    shown.thumbnail((WIDEST_PICTURE, 2 * WIDEST_PICTURE), Image.Resampling.HAMMING)
    shown.save(buffer, "webp", quality=90, method=2)
    return buffer.getvalue()


class Page:
    """Add blocks from top to bottom, then `write`.

    >>> page = Page("Boreholes")
    >>> page.section("Scores")
    >>> page.text("p < 0.05")
    >>> "<p>p &lt; 0.05</p>" in page.html()
    True
    """

    def __init__(self, title: str, subtitle: str = "", *, synthetic: bool = False) -> None:
        self.title, self.subtitle, self.synthetic = title, subtitle, synthetic
        self._blocks: list[Markup] = []
        self._sections: list[str] = []

    def add(self, template: str, *values: Any) -> None:
        """Any HTML: `template` is trusted, and the values that fill its `{}` are escaped."""
        self._blocks.append(Markup(template).format(*values))

    def section(self, title: str) -> None:
        """A heading that is listed at the top of the page."""
        self._sections.append(title)
        self.add('<h2 id="section-{}">{}</h2>', len(self._sections), title)

    def heading(self, title: str) -> None:
        self.add("<h3>{}</h3>", title)

    def text(self, text: str) -> None:
        self.add("<p>{}</p>", text)

    def note(self, text: str) -> None:
        """A caution that readers must not miss."""
        self.add('<p class="note">{}</p>', text)

    def bullets(self, items: Iterable[str]) -> None:
        self.add("<ul>{}</ul>", _each("<li>{}</li>", zip(items)))

    def facts(self, facts: Iterable[tuple[str, str]]) -> None:
        """Headline figures, each a (value, what it is)."""
        self.add('<div class="facts">{}</div>', _each("<div><b>{}</b><span>{}</span></div>", facts))

    def code(self, text: str) -> None:
        self.add("<pre>{}</pre>", text)

    def figure(self, png: bytes, title: str, caption: str = "") -> None:
        self.picture(webp(Image.open(BytesIO(png))), title, caption)

    def picture(self, content: bytes, title: str, caption: str = "") -> None:
        """A figure that `webp` has already encoded."""
        self.add(
            '<figure><img alt="{}" src="data:image/webp;base64,{}">{}</figure>',
            title,
            b64encode(content).decode(),
            _caption(title, caption),
        )

    def table(
        self, frame: pd.DataFrame, title: str = "", caption: str = "", digits: int = 3
    ) -> None:
        """The columns of `frame`, without its index. Missing values show as dashes."""
        kinds = [_kind(column) for _, column in frame.items()]
        header = _each('<th class="{}">{}</th>', zip(kinds, frame.columns, strict=True))
        rows = (
            _each('<td class="{}">{}</td>', zip(kinds, _cells(row, digits), strict=True))
            for row in frame.itertuples(index=False)
        )
        self.add(
            '<figure>{}<div class="table" tabindex="0"><table><thead><tr>{}</tr></thead>'
            "<tbody>{}</tbody></table></div></figure>",
            _caption(title, caption),
            header,
            _each("<tr>{}</tr>", zip(rows)),
        )

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        """Blocks added inside are hidden until the reader clicks the title."""
        self.add("<details><summary>{}</summary>", title)
        yield
        self.add("</details>")

    def html(self) -> str:
        return _DOCUMENT.format(
            title=self.title,
            subtitle=self.subtitle,
            style=asset("page.css"),
            script=asset("page.js"),
            banner=_BANNER if self.synthetic else "",
            contents=_each('<a href="#section-{}">{}</a>', enumerate(self._sections, 1)),
            blocks=Markup("\n").join(self._blocks),
        )

    def write(self, path: Location) -> None:
        write_bytes(path, self.html().encode())


def _each(template: str, rows: Iterable[tuple]) -> Markup:
    return Markup().join(Markup(template).format(*row) for row in rows)


def _caption(title: str, caption: str) -> Markup:
    heading = f"{title.rstrip('.')}." if title else ""
    return Markup("<figcaption><b>{}</b> {}</figcaption>").format(heading, caption)


def _kind(column: pd.Series) -> str:
    """Numbers align to the right, and only long text may wrap."""
    if column.dtype.kind in "iuf":
        return "number"
    return "text" if any(len(str(cell)) > 16 for cell in column) else "label"


def _cells(row: tuple, digits: int) -> Iterator[str]:
    for value in row:
        if pd.isna(value):
            yield "–"
        elif isinstance(value, int) and abs(value) >= 10_000:  # Years stay plain.
            yield f"{value:,}"
        elif not isinstance(value, float):
            yield str(value)
        elif 0 < value < 10**-digits / 2:  # A small p-value must not read as zero.
            yield f"< {10**-digits:.{digits}f}"
        else:
            yield f"{value:z.{digits}f}"
