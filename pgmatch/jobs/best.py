"""`match`: the best reference row for each row of a list, or for each of its accounts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from psycopg import sql

from pgmatch.database.connection import Database, Target
from pgmatch.errors import PgmatchError
from pgmatch.files import cells, layout, writing
from pgmatch.jobs import giving_back, indexed, notebook, rows, session
from pgmatch.jobs.choices import Choices, Right
from pgmatch.jobs.inputs import FileInput, Given, Input
from pgmatch.jobs.matcher import MatcherViews, names, opened
from pgmatch.jobs.matching import built, check_destination
from pgmatch.jobs.updating import Update
from pgmatch.worker import Progress

VERDICT = pl.Schema(
    {
        "place": pl.Int64(),  # of the list's row
        "outcome": pl.String(),
        "reference_id": pl.String(),
        "probability": pl.Float64(),
        "runners_up": pl.List(pl.String),
        "runner_up_probabilities": pl.List(pl.Float64),
    }
)
RUNNERS_UP = ["runners_up", "runner_up_probabilities"]
EVERY_OPTIONS = {"rank_features": False, "k": 30}  # no candidate hides another
READING = {"id", "encoding", "sheet", "header"}  # the choices that are about the list alone


@dataclass(frozen=True)
class Matches:
    rows: Any  # a frame of the kind that the list was, else of Polars
    outcomes: dict[str, int]
    update: Update | None = None  # if a kept matcher was updated
    examples: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)  # the first rows

    def _repr_html_(self) -> str:
        counts = ", ".join(f"{outcome}: {count:,}" for outcome, count in self.outcomes.items())
        lines = [f"{counts.capitalize()}.", *(self.update.sentences() if self.update else [])]
        return notebook.page(lines, self.examples, len(self.rows))


def match(
    input: Given,
    reference: Given | None = None,
    *,
    database: Target = None,
    name: str | None = None,
    labels: Given | None = None,
    reference_id: str | None = None,
    mapping: Mapping[str, str] | None = None,
    alias_of: str | None = None,
    all: bool = False,
    account: str | None = None,
    count: str | None = None,
    out: writing.Destination = None,
    raw: bool = False,
    progress: Progress | None = None,
    **choices: Any,
) -> Matches:
    """Every row of the list, or each `account`, with its outcome. `mapping` is {reference's column: list's column}.

    With no `reference`, it is that of the matcher `name`, and nothing is stored unless `update` is true.
    Reference rows that agree in the column `alias_of` are one thing. `all` gives a row for every plausible reference.
    """
    check_destination(out, [input, reference, labels])
    target, chosen, mapping = Database(database), Choices(**choices), mapping or {}
    if count and not account:
        raise PgmatchError("--count weighs the names of an account. Name the accounts' column with --account.")
    if all and account:
        raise PgmatchError("--account gives one answer for each account, and --all several for each row. Choose one.")
    if reference is None and not chosen.update:
        if name is None:
            raise PgmatchError("Give a reference after the list, or --name of a matcher that has one.")
        given_options = choices | {"aliases": alias_of}
        if settled := [option for option, value in given_options.items() if value and option not in READING]:
            raise PgmatchError(f"Matcher {name} has its {settled[0]} already. Leave that out, or give a reference.")
        if labels is not None or reference_id:
            raise PgmatchError(f"Matcher {name} is only read here. To teach it, run `pgmatch train {name}`.")
        with opened(target, name) as matcher:
            given = chosen.open(matcher.connection, input, chosen.id)
            listed, found = indexed.look_up(target, matcher, given, mapping, all)
            return _result(matcher, given, listed, _verdicts(found, all), account, count, out, raw)

    with session.connect(target) as connection:
        kept = name in names(connection)
        if kept and chosen.update:
            indexed.reference_of(MatcherViews(connection, str(name)))
        elif kept and MatcherViews(connection, str(name)).status("model")["model"]:
            raise PgmatchError(
                f"A matcher named {name} exists. Leave out the reference to match against its own,"
                " or add --update to give it today's files."
            )
        elif reference is None:
            raise PgmatchError("There is no such matcher to update. Give a reference after the list, to make it.")
        else:
            options = {"across_only": True, "links": "many-to-one", **(EVERY_OPTIONS if all else {}), **chosen.options}
            chosen = replace(chosen, options=options)
    if chosen.exclude or not (kept and chosen.update):
        exclude = [chosen.exclude] if isinstance(chosen.exclude, str) else chosen.exclude
        chosen = replace(chosen, exclude=[*exclude, *filter(None, [account, count])])
    right = None if reference is None else Right(reference, reference_id, mapping, {"reference": True}, alias_of)
    with built(target, input, right, name, labels, progress, chosen) as (matcher, (given, *_), update):
        source = matcher.sources[0]
        with matcher.snapshot():
            listed = given.rows if isinstance(given, FileInput) else matcher.rows(source)
            verdicts = _verdicts(_stored_verdicts(matcher, listed.ids, all), all)
        return replace(_result(matcher, given, listed, verdicts, account, count, out, raw), update=update)


def _stored_verdicts(matcher: MatcherViews, ids: pl.Series, every: bool) -> list[Sequence[Any]]:
    """In the order of these ids. A row that the matcher's filter leaves out gets an empty one."""
    query = "SELECT id, outcome, reference_id, probability, {} FROM {} ORDER BY probability DESC, reference_id"
    runners_up = sql.SQL(", ".join(["NULL", "NULL"] if every else RUNNERS_UP))
    by_id: dict[str, list[list[Any]]] = {}
    for id, *verdict in matcher.connection.execute(
        sql.SQL(query).format(runners_up, matcher.view("all" if every else "best"))
    ):
        by_id.setdefault(id, []).append(verdict)
    empty = [[None] * (len(VERDICT) - 1)]
    return [(place, *verdict) for place, id in enumerate(ids) for verdict in by_id.get(id, empty)]


def _verdicts(found: Sequence[Sequence[Any]], every: bool = False) -> pl.DataFrame:
    return pl.DataFrame(found, VERDICT, orient="row").drop(RUNNERS_UP if every else [])


def _result(
    matcher: MatcherViews,
    given: Input,
    listed: rows.Rows,
    verdicts: pl.DataFrame,
    account: str | None,
    count: str | None,
    out: writing.Destination,
    raw: bool,
) -> Matches:
    places = verdicts["place"]
    theirs, key = listed.frame[places], listed.key
    if account:
        theirs, verdicts = _by_account(matcher, theirs, verdicts, account, count)
        key = theirs.columns[:1]
    reference = indexed.reference_of(matcher)
    verdicts = verdicts.drop("place")
    mains = indexed.main_rows(matcher, verdicts["reference_id"].drop_nulls().unique().to_list())
    ids = verdicts["reference_id"].replace(mains)
    records = matcher.records([(reference, id) for id in ids.drop_nulls().unique()])
    values = [
        pl.Series(
            f"reference_{name if columns[1:] else columns[0]}",
            [records.get((reference, id), {}).get(name) for id in ids],
            pl.String,
        )
        for name, columns in matcher.columns(reference).items()
    ]
    verdicts = rows.rounded(verdicts, "probability").with_columns(
        pl.col(pl.List(pl.Float64)).list.eval(pl.element().round(rows.SCORE_DIGITS))
    )
    ours = [_as_json(column) if column.dtype == pl.List else column for column in verdicts] + values
    frame = rows.beside(theirs, rows.named(ours, layout.distinct(column.name for column in ours)))
    exact = [*key, frame.columns[theirs.width + verdicts.columns.index("reference_id")]]
    outcomes = dict(verdicts["outcome"].value_counts().iter_rows())
    rows.Output(frame, exact).save(out, raw)
    returned = giving_back.anew(frame, given) if account else giving_back.row_by_row(frame, given, places)
    return Matches(returned, outcomes, examples=frame.head(notebook.SHOWN_ROWS))


def _as_json(lists: pl.Series) -> pl.Series:
    texts = [json.dumps(items, ensure_ascii=False) if items else None for items in lists.to_list()]
    return pl.Series(lists.name, texts, pl.String)


def _by_account(
    matcher: MatcherViews, frame: pl.DataFrame, verdicts: pl.DataFrame, account: str, count: str | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The accounts in the order of their first rows, each with its number of names; and their verdicts."""
    account = layout.require(account, frame.columns, "the list")
    accounts = cells.as_text(frame[account]).alias(account)
    counts = pl.repeat(1.0, frame.height, eager=True)
    if count:
        text = cells.as_text(frame[layout.require(count, frame.columns, "the list")])
        counts = text.str.strip_chars().cast(pl.Float64, strict=False)
        if len(wrong := text.filter(text.is_not_null() & ~counts.is_finite().fill_null(False))):
            raise PgmatchError(f"Column {count!r} has the count {wrong[0]!r}. Write a number there, or nothing.")
    named = verdicts.with_columns(account=accounts, count=counts)
    parts = [
        named.select("account", "count", id=pl.lit(None, pl.String), score=pl.lit(None, pl.Float64)),
        named.select("account", "count", id="reference_id", score="probability").drop_nulls("id"),
        named.select("account", "count", id="runners_up", score="runner_up_probabilities")
        .explode("id", "score")
        .drop_nulls("id"),
    ]
    found = matcher.connection.execute(
        "SELECT * FROM pgmatch._by_account(%s, %s::text[], %s::float8[], %s::text[], %s::real[])",
        [matcher.name, *(column.to_list() for column in pl.concat(parts))],
    )
    by_account = {row[0]: row[1:] for row in found}
    order = accounts.drop_nulls().unique(maintain_order=True)
    sizes = pl.DataFrame({"names": [by_account[each][0] for each in order]}, {"names": pl.Int64})
    return rows.beside(order.to_frame(), sizes), _verdicts(
        [(at, *by_account[each][1:]) for at, each in enumerate(order)]
    )
