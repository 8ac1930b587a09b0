"""Seeded tables with known truth, in the shapes that real tables take. Values are already normalised."""

from dataclasses import dataclass, replace

import numpy as np

from tests.tables import Maker, Table

KINDS = {
    "people": {"given": "given_name", "family": "family_name", "born": "date"},
    "firms": {"name": "organisation"},
    "products": {"title": "short_text", "brand": "organisation", "price": "number", "size": "category"},
}
CONTACT = {"street": "address", "postcode": "postcode", "phone": "phone"}
NOISE = {"signed": "date", "channel": "category", "spent": "number"}
CAMPUS = {"street": "1 campus dr", "postcode": "14850", "phone": "6075550100"}
TRADES = ["foods", "motors", "holdings", "partners", "systems", "logistics", "bank", "media"]
GOODS = ["desk lamp", "rain jacket", "frying pan", "office chair", "garden hose", "travel mug"]
SIZES = ["s", "m", "l", "xl"]
REGIONS = 15


@dataclass(frozen=True)
class Shape:
    """Each share is of the entities, but for `movers`, which is of the duplicates."""

    entity: str = "people"
    size: int = 600  # entities
    duplicates: float = 0.2  # in a link, those that are in both sources
    copies: int = 1  # further rows of each duplicate
    movers: float = 0  # at another address
    relatives: float = 0.3  # of the entity before: in its household, its subsidiary, or the product in another size
    crowd: float = 0  # at one address, with one phone number
    link: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Generated:
    kinds: dict
    rows: list  # of dicts
    truth: list
    sources: list | None

    @property
    def table(self):
        return Table(self.kinds, [tuple(row[field] for field in self.kinds) for row in self.rows], self.sources)

    def f1(self, model=None):
        return self.table.f1(np.array(self.truth), model)

    def with_columns(self, kinds, values):
        """`values` makes the new values of a row, given the row and its source."""
        sources = self.sources or [1] * len(self.rows)
        rows = [row | values(row, source) for row, source in zip(self.rows, sources, strict=True)]
        return replace(self, kinds=self.kinds | kinds, rows=rows)


def generate(shape):
    maker = _EntityMaker(shape)
    entities = []
    while len(entities) < shape.size:
        related = entities and maker.random() < shape.relatives
        entities.append(maker.relative(entities[-1]) if related else maker.entity())
    duplicated = maker.sample(range(shape.size), int(shape.size * shape.duplicates))
    first, second = list(range(shape.size)), duplicated * shape.copies
    if shape.link:  # the entities that are in only one source are split between the two
        singles = [at for at in first if at not in set(duplicated)]
        others = maker.sample(singles, len(singles) // 2)
        first = sorted(set(first) - set(others))
    else:
        others = []
    rows = [entities[at] for at in first + others] + [maker.duplicate(entities[at]) for at in second]
    sources = [1] * len(first) + [2] * len(others + second) if shape.link else None
    kinds = KINDS[shape.entity] | ({} if shape.entity == "products" else CONTACT)
    return Generated(kinds, rows, first + others + second, sources)


def with_copied_columns(generated):
    """Two more copies of each of the last two columns."""
    copies = {f"{prefix}_{field}": field for prefix in ("billing", "shipping") for field in list(generated.kinds)[-2:]}
    kinds = {copy: generated.kinds[field] for copy, field in copies.items()}
    return generated.with_columns(kinds, lambda row, _: {copy: row[field] for copy, field in copies.items()})


def with_parts(generated):
    """The first word and the rest of the address, or else of the name, as columns of their own."""
    whole = "street" if "street" in generated.kinds else next(iter(generated.kinds))

    def parts(row, _):
        head, _, rest = (row[whole] or "").partition(" ")
        return {"head": head or None, "rest": rest or None}

    return generated.with_columns({"head": "number" if whole == "street" else "category", "rest": "short_text"}, parts)


def with_noise(generated):
    maker = Maker(len(generated.rows))

    def noise(*_):
        channel, spent = maker.choice(["web", "shop", "post", "fair"]), f"{maker.uniform(5, 900):.2f}"
        return {"signed": _date(maker, 2015, 2024), "channel": channel, "spent": spent}

    return generated.with_columns(NOISE, noise)


def with_reworded_category(generated):
    """A category that the second source, or else every other row, words in its own way."""
    maker = Maker(0)
    wordings = [[maker.word() for _ in range(REGIONS)] for _ in range(2)]
    region = {entity: maker.randrange(REGIONS) for entity in generated.truth}
    turns = generated.sources or range(len(generated.rows))
    values = iter([wordings[turn % 2][region[entity]] for turn, entity in zip(turns, generated.truth, strict=True)])
    return generated.with_columns({"region": "category"}, lambda *_: {"region": next(values)})


def _date(maker, first_year, last_year):
    return f"{maker.randint(first_year, last_year)}-{maker.randint(1, 12):02}-{maker.randint(1, 28):02}"


class _EntityMaker(Maker):
    def __init__(self, shape):
        super().__init__(shape.seed)
        self.shape = shape
        self.given, self.family, self.streets, self.brands = (
            [self.word() for _ in range(count)] for count in (150, 600, 200, 20)
        )

    def entity(self):
        if self.shape.entity == "products":
            brand, code = self.choice(self.brands), f"{self.word()[:2]}{self.randint(100, 9999)}"
            title = f"{brand} {self.word()} {self.choice(GOODS)} {code}"
            return {"title": title, "brand": brand, "price": str(self.randint(5, 300)), "size": SIZES[0]}
        contact = CAMPUS if self.random() < self.shape.crowd else self._home() | {"phone": self._phone()}
        if self.shape.entity == "firms":
            return {"name": f"{self.word()} {self.word()} {self.choice(TRADES)} ltd"} | contact
        return self._person() | {"family": self.choice(self.family)} | contact

    def relative(self, entity):
        if self.shape.entity == "products":
            larger = SIZES[SIZES.index(entity["size"]) + 1 :]
            return entity | {"size": larger[0]} if larger else self.entity()
        if self.shape.entity == "firms":
            name = entity["name"].replace(" ltd", f" {self.word()} ltd")
            return {"name": name, "phone": self._phone()} | self._home()
        return entity | self._person() | ({"phone": self._phone()} if self.random() < 0.5 else {})

    def duplicate(self, entity):
        """Perhaps with a typo in a text, without a value, or at another address."""
        row = entity | (self._home() if "street" in entity and self.random() < self.shape.movers else {})
        if self.random() < 0.5:
            field = self.choice([field for field in ("given", "family", "name", "title", "street") if field in row])
            row[field] = self.typo(row[field])
        if self.random() < 0.3:
            row[self.choice([field for field in ("born", "postcode", "phone", "brand", "price") if field in row])] = (
                None
            )
        return row

    def _person(self):
        return {"given": self.choice(self.given), "born": _date(self, 1940, 2005)}

    def _home(self):
        street = f"{self.randint(1, 200)} {self.choice(self.streets)} st"
        return {"street": street, "postcode": str(self.randint(10000, 10400))}

    def _phone(self):
        return str(self.randrange(10**9, 10**10))
