"""Made-up tables, already normalised, and the matching steps run on them without a database."""

import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from pgmatch.cluster.linkage import Constraints, link
from pgmatch.compare.records import Field, Labels, Pairs, Records
from pgmatch.learning.evaluation import cluster_quality
from pgmatch.learning.sources import SameSourcePairs
from pgmatch.learning.training import train
from pgmatch.model.fitted import Rules

PEOPLE = {"given": "given_name", "family": "family_name", "born": "date", "street": "address"}
PEOPLE |= {"postcode": "postcode", "phone": "phone"}
FIRMS = {"name": "organisation"}
PRODUCTS = {"title": "short_text", "price": "number"}
# What inference makes of the headings that the tests use.
ROLES = dict.fromkeys(["name", "title"], ("name",)) | dict.fromkeys(["price", "status"], ("changing",))
ROLES |= dict.fromkeys(["colour", "size"], ("variant",)) | {"vat_no": ("registry",), "city": ("town",)}
ROLES |= {"weight": ("measure",)}


def pairs_of(*pairs):
    return Pairs.between(*np.array(pairs, np.int64).reshape(-1, 2).T)


def labels_of(same=(), different=()):
    return Labels(pairs_of(*same, *different), np.arange(len(same) + len(different)) < len(same))


@dataclass
class Table:
    kinds: dict
    rows: list
    sources: list | None = None

    @property
    def fields(self):
        return [Field(name, kind, roles=ROLES.get(name, ())) for name, kind in self.kinds.items()]

    @property
    def records(self):
        values = pl.DataFrame(self.rows, dict.fromkeys(self.kinds, pl.String), orient="row")
        return Records(np.arange(len(values)), np.array(self.sources or [1] * len(values), np.int64), values)

    @property
    def neighbours(self):
        """The pairs that share a word which few rows hold, and each row with the next that holds a common one."""
        holders = defaultdict(list)
        for at, row in enumerate(self.rows):
            for word in {word for value in row if value for word in value.split()}:
                holders[word].append(at)
        found = [p for held in holders.values() for p in (combinations(held, 2) if len(held) < 12 else pairwise(held))]
        return pairs_of(*found).distinct()

    def among_sources(self, same):
        pairs, sources = self.neighbours, np.array(self.sources, np.int64)
        return pairs[(sources[pairs.left] == sources[pairs.right]) == same]

    @property
    def candidates(self):
        return self.among_sources(same=False) if self.sources else self.neighbours

    def train(self, labels=None, **rules):
        rules = Rules(across_only=bool(self.sources), **rules)
        same_source = self.sources and SameSourcePairs(
            self.records, self.among_sources(same=True), np.ones(len(self.rows), bool)
        )
        return train(
            self.records, self.fields, self.candidates, labels or Labels.none(), rules, same_source=same_source
        )

    def groups(self, model=None):
        model, records, candidates = model or self.train(), self.records, self.candidates
        scorer = model.scorer(records, candidates)
        constraints = Constraints(Labels.none(), records.sources, model.duplicate_free, bool(self.sources))
        return link(len(records), candidates, scorer(candidates), model.threshold, constraints, scorer).groups

    def f1(self, truth, model=None):
        """1 if there is no duplicate, and none was found."""
        f1 = cluster_quality(self.groups(model), truth).pairwise.f1
        return 1.0 if f1 is None else f1


class Maker(random.Random):
    def word(self):
        return "".join(self.choice("bcdfghklmnprstvz") + self.choice("aeiou") for _ in range(self.randint(3, 4)))

    def typo(self, text):
        at = self.randrange(1, len(text) - 1)
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :] if " " not in text[at : at + 2] else text

    def people(self, count):
        """Households share a family name, a street and often a phone."""
        given, family, streets, rows = *([self.word() for _ in range(size)] for size in (300, 600, 200)), []
        while len(rows) < count:
            name, landline = self.choice(family), str(self.randrange(10**9, 10**10))
            home = f"{self.randint(1, 200)} {self.choice(streets)} st", str(self.randint(10000, 10400))
            for first in self.sample(given, self.choice([1, 2, 2, 4])):
                born = f"{self.randint(1940, 2005)}-{self.randint(1, 12):02}-{self.randint(1, 28):02}"
                phone = landline if self.random() < 0.5 else str(self.randrange(10**9, 10**10))
                rows.append((first, name, born, *home, phone))
        return rows[:count]

    def firms(self, count):
        trades = ["foods", "motors", "holdings", "partners", "systems", "logistics", "bank", "media"]
        return [
            (f"{self.word()}{self.word()[:2]} {self.choice(trades)} {self.choice(['ltd', 'inc'])}",)
            for _ in range(count)
        ]

    def products(self, count):
        """Each line comes in several colours at one price."""
        brands, rows = [self.word() for _ in range(12)], []
        while len(rows) < count:
            line = f"{self.choice(brands)} {self.word()} {self.choice(['desk lamp', 'rain jacket', 'frying pan'])}"
            price = str(self.randint(5, 300))
            rows += [(f"{line} {colour}", price) for colour in self.sample(["red", "navy", "black", "white"], 3)]
        return rows[:count]

    def copy(self, row):
        """With a typo in one value, and perhaps without a later one."""
        row, at = list(row), self.randrange(len(row))
        row[at] = self.typo(row[at]) if len(row[at]) > 4 else row[at]
        if len(row) > 2:
            row[self.randrange(2, len(row))] = None
        return tuple(row)

    def with_copies(self, rows, share, copies=1):
        """The rows followed by copies of a share of them, and each one's entity."""
        truth = list(range(len(rows))) + list(range(int(len(rows) * share))) * copies
        return rows + [self.copy(rows[at]) for at in truth[len(rows) :]], truth
