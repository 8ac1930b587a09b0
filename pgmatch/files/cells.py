"""Cell values as text that spreadsheets and terminals show rather than obey."""

from collections.abc import Callable, Collection

import polars as pl

from pgmatch.files.layout import distinct

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# A sign before digits and punctuation, such as -1,234.5, -2e-3 or +1 (555) 010-0199 x12, can call nothing.
NUMBER_OR_PHONE = r"(?i)^\s*[+\-][\d\s().,'/%\-\p{Sc}]*(\de[+\-]?\d+|(x|ext\.?|extension|#)\s*\d+)?\s*$"
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers


def flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists, structs, durations, bytes and Python's objects become text."""
    return each_column(frame, _flat)


def as_text(column: pl.Series) -> pl.Series:
    """As PostgreSQL can store it, which is without NUL."""
    text = _flat(column.alias("")).cast(pl.String)
    return text.str.replace_all("\0", "", literal=True) if text.str.contains("\0", literal=True).any() else text


def joined(text: pl.DataFrame, names: list[str]) -> pl.Series:
    """These columns as the one field that they make."""
    columns = [text[name].alias("") for name in names] or [pl.repeat(None, text.height, dtype=pl.String, eager=True)]
    return pl.select(pl.concat_str(columns, separator=" ", ignore_nulls=True)).to_series()


def for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return each_column(frame, lambda column: column if column.dtype.is_nested() else _flat(column))


def without_formulas(frame: pl.DataFrame, ids: Collection[str]) -> pl.DataFrame:
    """An apostrophe goes before every cell, the header's included, that a spreadsheet would run."""
    return _renamed(each_column(frame, _escaped, but=ids), _escaped(pl.Series(frame.columns)))


def without_controls(frame: pl.DataFrame) -> pl.DataFrame:
    def shown(column: pl.Series) -> pl.Series:
        return column.str.replace_all(CONTROLS, "\ufffd") if column.dtype == pl.String else column

    return _renamed(each_column(frame, shown), shown(pl.Series(frame.columns)))


def for_sheet(frame: pl.DataFrame) -> pl.DataFrame:
    """All is text, except columns of numbers that a sheet holds exactly."""

    def kept(column: pl.Series) -> pl.Series:
        numeric = column.dtype.is_integer() or column.dtype.is_float()
        exact = numeric and (column.cast(pl.Float64).abs() < 10**EXACT_DIGITS).all()
        return column if exact else column.cast(pl.String)

    return each_column(frame, kept)


def each_column(
    frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series], but: Collection[str] = ()
) -> pl.DataFrame:
    """Changes each under no name, since Polars reads a name such as `^a$` as a pattern."""
    return pl.DataFrame([c if c.name in but else change(c.alias("")).alias(c.name) for c in frame])


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        wrapped = column.to_frame("v").to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    if column.dtype == pl.Object:
        return pl.Series(column.name, [None if value is None else str(value) for value in column], pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _escaped(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    suspects = column.str.contains(FORMULA).arg_true()
    formulas = suspects.filter(~column.gather(suspects).str.contains(NUMBER_OR_PHONE))
    return column.clone().scatter(formulas, "'" + column.gather(formulas)) if len(formulas) else column


def _renamed(frame: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    return frame.rename(dict(zip(frame.columns, distinct(names), strict=True)))
