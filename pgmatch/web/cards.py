"""Cards: a pair as the review page shows it, with a version that changes when its rows or its decisions do."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.jobs.explaining import Explanation, explain_pairs
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web import decisions
from pgmatch.web.comparisons import Comparison, Values, compare
from pgmatch.web.decisions import Decision, RowId
from pgmatch.web.rendering import render
from pgmatch.web.versions import Overtaken, version_of


@dataclass(frozen=True)
class Card:
    pair: Pair
    records: dict[RowId, Values]
    decisions: list[Decision]

    @property
    def version(self) -> str:
        """Of the rows and of the decisions, apart, so that a refusal can say which has changed."""
        return f"{version_of(*self.records.values())}/{version_of(*self.decisions)}"

    def require_rows(self, seen: str) -> None:
        if seen.partition("/")[0] != self.version.partition("/")[0]:
            raise Overtaken("A row was changed after you were shown it. Look at the pair again.")

    def require_decisions(self, seen: str) -> None:
        if seen != self.version:
            now = self.decisions[-1] if self.decisions else "Its decision was withdrawn"
            raise Overtaken(f"Somebody else got there first. {now}. Answer again to overrule that.")


def load(matcher: MatcherViews, pairs: Collection[Pair]) -> list[Card]:
    """A pair whose row has been deleted is left out."""
    records = matcher.records([row for pair in pairs for row in pair.rows()])
    decided = decisions.of_pairs(matcher, pairs)
    present = [pair for pair in pairs if all(row in records for row in pair.rows())]
    return [Card(pair, {row: records[row] for row in pair.rows()}, decided[pair]) for pair in present]


def load_one(matcher: MatcherViews, pair: Pair) -> Card:
    for card in load(matcher, [pair]):
        return card
    raise Overtaken("One of the two rows has been deleted.")


def comparisons(matcher: MatcherViews, cards: Iterable[Card], whole_rows: bool = True) -> list[Comparison]:
    records = {card.pair: card.records for card in cards}
    by_row = {row: values for rows in records.values() for row, values in rows.items()}
    return compare(matcher, records, by_row, whole_rows)


def drawn(matcher: MatcherViews, cards: Collection[Card], explained_by: Database | None) -> list[dict[str, Any]]:
    """For the page. With no database to explain by, a card does not give away what anybody thinks of the pair."""
    sources = matcher.sources
    why = _explanations(explained_by, matcher.name, cards) if explained_by and cards else {}
    return [
        {
            "pair": card.pair,
            "version": card.version,
            "html": render(
                "pair.html",
                comparison=comparison,
                sources=sources,
                why=why.get(card.pair),
                decisions=card.decisions if explained_by else [],
            ),
        }
        for card, comparison in zip(cards, comparisons(matcher, cards), strict=True)
    ]


def _explanations(database: Database, name: str, cards: Iterable[Card]) -> dict[Pair, Explanation]:
    try:
        return explain_pairs(database, name, [card.pair for card in cards])
    except PgmatchError:
        return {}  # a row went just now, which the answer will find out
