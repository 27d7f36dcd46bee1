"""What every section of a run file shares."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from altgrid.errors import AltgridError, suggestion
from altgrid.files import locate
from altgrid.years import parse_years


class Section(BaseModel):
    """An immutable table whose unknown keys are errors. A bare string stands for its `path`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, table: Any) -> Any:
        if isinstance(table, str) and "path" in cls.model_fields:
            return {"path": table}
        if isinstance(table, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {suggestion(key, known)}")
        return table


def _beside_run_file(path: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder")
    if folder is None or "://" in path or path.startswith(("/", "~")):
        return str(locate(path))
    return str(folder / path)


def _first_to_last(years: tuple[int, int]) -> tuple[int, int]:
    try:
        parse_years(years)
    except AltgridError as error:
        raise ValueError(str(error)) from error
    return years


FilePath = Annotated[str, AfterValidator(_beside_run_file)]
"""A path, glob or URL. Relative ones start at the run file's folder."""

YearSpan = Annotated[tuple[int, int], AfterValidator(_first_to_last)]
