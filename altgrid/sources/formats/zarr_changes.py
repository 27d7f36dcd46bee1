"""Telling which years of a Zarr store have been written to, without reading them."""

import re
from collections import defaultdict

from altgrid.files import digest, locate
from altgrid.sources.field import Field
from altgrid.sources.listing import stamps


def yearly_signatures(field: Field) -> dict[str, str]:
    """By year: a digest of how its steps are decoded, and of the files of the chunks with them."""
    if field.time_chunks is None or field.dates is None:
        return {}
    axis, length = field.time_chunks
    by_chunk = defaultdict(list)
    for key, stamp in sorted(stamps(locate(field.file) / field.variable).items()):
        if re.fullmatch(r"(/c)?([./]\d+)+", key):
            by_chunk[int(re.findall(r"\d+", key)[axis])].append((key, stamp))
    chunks = {number: digest(files) for number, files in by_chunk.items()}
    decoding = digest(
        field.x, field.y, field.crs, field.units, field.scale, field.offset, field.fills,
        field.valid, field.provider, field.replaces, field.calendar, field.time_chunks,
    )  # fmt: skip
    by_year = defaultdict(list)
    for step in field.steps.tolist():
        date = int(field.dates[step])
        by_year[date // 10000].append((step, date, chunks.get(step // length)))
    return {str(year): digest(decoding, steps) for year, steps in by_year.items()}
