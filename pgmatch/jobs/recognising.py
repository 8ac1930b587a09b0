"""Which row of a kept file each row of its next copy is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Floats, Ints
from pgmatch.files import cells
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.rows import positions

if TYPE_CHECKING:
    from pgmatch.worker.matcher import Matcher

NEW = -1
# That a row left just as a similar one came is evidence in itself, so an edit need not score as high as a match.
LOWEST_EDIT, SURE_EDIT = 0.1, 0.5
SAMPLE_ROWS = 2000


@dataclass
class Copies:
    """The kept copy of a file and today's, as text under the same column names."""

    matcher: MatcherViews
    source: str
    kept: pl.DataFrame
    today: pl.DataFrame
    block_by: str | None

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        return self.matcher.columns(self.source)

    def matched(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The columns that decide which entity a row belongs to."""
        names = [*(name for columns in self.fields.values() for name in columns), *filter(None, [self.block_by])]
        return _by_position([rows[name] for name in names])

    def by_id(self, column: str) -> tuple[Ints, Bools]:
        """Each of today's rows' position among the kept ones, or NEW; and whether a stranger may have taken its id."""
        places = positions(self.today[column], self.kept[column]).cast(pl.Int64).fill_null(NEW).to_numpy()
        known = np.flatnonzero(places != NEW)
        before, after = self.matched(self.kept)[places[known]], self.matched(self.today)[known]
        equal, filled = np.zeros(len(known), np.int64), np.zeros(len(known), np.int64)
        for old, new in zip(before, after, strict=True):
            equal += (old == new).fill_null(False).to_numpy()
            filled += (old.is_not_null() & new.is_not_null()).to_numpy()
        doubtful = np.zeros(len(places), np.bool_)
        doubtful[known] = 2 * equal < filled
        return places, doubtful

    def by_values(self) -> tuple[Ints, Bools]:
        """The same with no ids: first rows that are equal, then those equal in the matched columns, then edits."""
        places, doubtful = np.full(self.today.height, NEW), np.zeros(self.today.height, np.bool_)
        ways: list[Callable[[pl.DataFrame], pl.DataFrame]] = [lambda rows: _by_position(list(rows)), self.matched]
        for compared in ways:
            gone, fresh = self.gone(places), np.flatnonzero(places == NEW)
            olds, news = _equal_rows(compared(self.kept[gone]), compared(self.today[fresh]))
            places[fresh[news]] = gone[olds]
        gone, fresh = self.gone(places), np.flatnonzero(places == NEW)
        if len(gone) and len(fresh):
            olds, news, scores = self._edits(self.kept[gone], self.today[fresh])
            places[fresh[news]], doubtful[fresh[news]] = gone[olds], scores < SURE_EDIT
        return places, doubtful

    def gone(self, places: Ints) -> Ints:
        """The positions of the kept rows that are none of today's."""
        absent = np.ones(self.kept.height, np.bool_)
        absent[places[places != NEW]] = False
        return np.flatnonzero(absent)

    def changed(self, places: Ints) -> Bools:
        known = places != NEW
        changed = np.zeros(len(places), np.bool_)
        if known.any():
            olds = pl.Series(np.where(known, places, 0))
            for old, new in zip(self.kept, self.today, strict=True):
                changed |= old.gather(olds).ne_missing(new).to_numpy()
        return np.asarray(changed & known)

    def renumbered(self, places: Ints, doubtful: Bools) -> int:
        """How many of the rows whose ids are in doubt had the same values under another id."""
        vacated = np.concatenate([places[doubtful], self.gone(places)])
        return len(_equal_rows(self.matched(self.kept[vacated]), self.matched(self.today.filter(doubtful)))[0])

    def strangers(self, places: Ints, doubtful: Bools) -> int:
        """About how many of the rows whose ids are in doubt are not the ones that had those ids."""
        from pgmatch.worker import edits

        news = np.random.default_rng(0).permutation(np.flatnonzero(doubtful))[:SAMPLE_ROWS]
        old, new = self._normalised(self.kept[places[news]]), self._normalised(self.today[news])
        each = np.arange(len(news))
        return round(float(np.mean(edits.scores(self._trained, old, new, each, each) < LOWEST_EDIT) * doubtful.sum()))

    def _edits(self, gone: pl.DataFrame, fresh: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        """Pairs of positions with their scores. No row is in two pairs."""
        from pgmatch.worker import edits

        old, new = self._normalised(gone), self._normalised(fresh)
        olds, news = edits.candidates(old, new, self._blocks(gone), self._blocks(fresh))
        if not len(olds):
            return olds, news, np.empty(0, np.float32)
        scores = edits.scores(self._trained, old, new, olds, news)
        # Duplicates of each other all score about 1, so the pair with the most cells in common goes first.
        equal = sum(a.gather(olds).eq_missing(b.gather(news)).to_numpy() for a, b in zip(gone, fresh, strict=True))
        chosen, taken = [], (set[int](), set[int]())
        for pair in np.lexsort((-scores, -np.asarray(equal), scores < SURE_EDIT)):
            if scores[pair] >= LOWEST_EDIT and olds[pair] not in taken[0] and news[pair] not in taken[1]:
                chosen.append(pair)
                taken[0].add(olds[pair])
                taken[1].add(news[pair])
        return olds[chosen], news[chosen], scores[chosen]

    @cached_property
    def _trained(self) -> "Matcher":
        from pgmatch.worker.matcher import Matcher

        return Matcher.named(self.matcher.connection, self.matcher.name)

    def _normalised(self, rows: pl.DataFrame) -> pl.DataFrame:
        from pgmatch.worker import edits

        texts = [cells.joined(rows, self.fields.get(field, [])) for field in self._trained.setup.fields]
        return edits.normalised(self._trained, self.source, _by_position(texts))

    def _blocks(self, rows: pl.DataFrame) -> pl.Series:
        return cells.joined(rows, [self.block_by] if self.block_by else []).str.strip_chars().str.to_lowercase()


def _equal_rows(old: pl.DataFrame, new: pl.DataFrame) -> tuple[Ints, Ints]:
    """Pairs of positions. A row that is there several times pairs with its equals in turn."""

    def keyed(rows: pl.DataFrame) -> pl.DataFrame:
        in_order = rows.hash_rows().to_frame("hash").with_row_index().sort("hash", "index")
        place = pl.int_range(pl.len())  # a window over each hash is slower
        return in_order.with_columns(turn=place - (place * pl.col("hash").is_first_distinct()).cum_max())

    pairs = keyed(old).join(keyed(new), on=["hash", "turn"]).cast({"index": pl.Int64, "index_right": pl.Int64})
    return pairs["index"].to_numpy(), pairs["index_right"].to_numpy()


def _by_position(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
