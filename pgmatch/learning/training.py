"""Training a model, with or without labels."""

from pgmatch.matching.model import Model, Rules
from pgmatch.matching.records import Field, Labels, Pairs, Records


def train(records: Records, fields: list[Field], candidates: Pairs, labels: Labels, rules: Rules) -> Model:
    summary = {"unsure": True, "duplicate_share": 0.0, "importance": {f.name: 1 / len(fields) for f in fields}}
    return Model(fields, 0.5, rules.duplicate_free or frozenset(), summary)
