"""Results as HTML, which a notebook shows in place of their repr."""

from collections.abc import Iterable, Sequence
from html import escape

import polars as pl

from pgmatch.files import cells

SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 12, 30, 60


def page(lines: Iterable[str], rows: pl.DataFrame, total: int) -> str:
    """Some sentences, then the first of these rows. The last three columns, where ours stand, are never cut off."""
    columns = rows.head(SHOWN_ROWS).get_columns()
    columns = [*columns[:-3][: SHOWN_COLUMNS - 3], *columns[-3:]]
    body = "".join(_row("td", row) for row in zip(*map(cells.as_text, columns), strict=True))
    head = _row("th", [column.name for column in columns])
    ending = f"{min(rows.height, SHOWN_ROWS):,} of {total:,} rows are shown. All are in .rows."
    return (
        "".join(f"<p>{escape(line)}</p>" for line in lines)
        + f'<table class="dataframe"><thead>{head}</thead><tbody>{body}</tbody></table>'
        + f"<p><small>{ending}</small></p>"
    )


def first_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """Of a deduplicated frame, the first rows that have duplicates, entity by entity."""
    entities, sizes = rows.to_series(-3), rows.to_series(-2)
    wanted = entities.filter(sizes > 1).head(SHOWN_ROWS)
    if not len(wanted):
        return rows.head(SHOWN_ROWS)
    places = entities.is_in(wanted.implode()).arg_true()
    return rows[places.gather(entities.gather(places).arg_sort()).head(SHOWN_ROWS)]


def _row(tag: str, values: Sequence[str | None]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(_brief(value or ''))}</{tag}>" for value in values) + "</tr>"


def _brief(value: str) -> str:
    return value if len(value) <= SHOWN_CHARACTERS else value[: SHOWN_CHARACTERS - 3] + "..."
