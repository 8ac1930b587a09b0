"""Company names against a reference, with the same labels: time and F1 of `pgmatch match` beside ING's emm.

Half of each list is labelled with its reference row, or with none, and F1 is taken on the other half.
"""

import re
import sys
from pathlib import Path

import harness
import numpy as np
import polars as pl
from rapidfuzz import process, utils
from reference_list import at_best_threshold, at_threshold, quality, spelt, with_typo
from sklearn.feature_extraction.text import TfidfVectorizer

IN_REFERENCE = 0.75
LISTED = 6_000
WRONG_PER_ROW = 10
FORMS = ["Inc.", "Ltd", "Limited", "LLC", "GmbH", "S.A.", "B.V.", "PLC", "Corp.", "Corporation", "AG", "Co."]
TRAILING_FORM = re.compile(rf",? ({'|'.join(re.escape(form.rstrip('.')) for form in FORMS)})\.?$", re.IGNORECASE)

# It runs in emm's own environment. emm learns from names with their reference ids, and finds the wrong pairs itself.
EMM = """
import sys
import pandas as pd
from emm import PandasEntityMatching

pd.options.future.infer_string = False
reference, listed = (pd.read_csv(f"{sys.argv[1]}/{name}.csv", keep_default_na=False) for name in ("reference", "emm"))
extra = [column for column in reference.columns if column == "country"]
model = PandasEntityMatching({"name_only": not extra, "with_legal_entity_forms_match": True, "n_threads": 2})
model.fit(reference)
model.fit_classifier(listed[listed.labelled].drop(columns="labelled"), extra_features=extra)
scored = model.transform(listed[~listed.labelled].drop(columns="labelled")).dropna(subset="nm_score")
best = scored.sort_values("nm_score").groupby("uid").last()
best.assign(gt=best.gt_entity_id.astype(int))[["gt", "nm_score"]].to_csv(f"{sys.argv[1]}/emm_out.csv")
"""


def patstat(data: Path, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Real spellings of patent applicants. The reference has the most typical spelling of most entities."""
    folder = data / "patstat"
    rows = pl.read_csv(folder / "records.csv.gz").join(pl.read_csv(folder / "truth.csv.gz"), on="id").sort("id")
    rows = rows.select(name="person_name", id="entity").unique("name", keep="first", maintain_order=True)
    typical = []
    for (entity,), group in rows.group_by("id", maintain_order=True):
        if rng.random() < IN_REFERENCE:
            alike = process.cdist(group["name"], group["name"], processor=utils.default_process)
            typical.append({"id": entity, "name": group["name"][int(alike.sum(axis=1).argmax())]})
    reference = pl.DataFrame(typical)
    return reference, rows.join(reference, on="name", how="anti", maintain_order="left")


def generated(data: Path, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Real names with their countries, and made-up spellings of them."""
    firms = pl.read_csv(data / "lists" / "companies.csv.gz").select("name", "country").drop_nulls()
    firms = firms.unique("name", keep="first", maintain_order=True).with_row_index("id", 1)
    listed = firms[rng.choice(firms.height, LISTED)]
    respelt = pl.Series("name", [respell(respell(name, rng), rng) for name in listed["name"]])
    return firms.filter(rng.random(firms.height) < IN_REFERENCE), listed.with_columns(respelt)


def respell(name: str, rng: np.random.Generator) -> str:
    bare = TRAILING_FORM.sub("", name)
    words = bare.split()
    ways = [
        name.upper(),
        bare,
        f"{bare} {rng.choice(FORMS)}",
        " ".join(w[:5] + "." if len(w) > 8 else w for w in name.split()),
    ]
    if len(name) > 4:
        ways.append(with_typo(name, rng))
    if len(words) > 1:
        ways += [" ".join([*words[1:], words[0]]), " ".join([words[0] + words[1], *words[2:]])]
    if len(words) > 2:
        ways += [" ".join(words[:-1]), " ".join(["".join(word[0] for word in words[:-1]).upper(), words[-1]])]
    return str(rng.choice(ways))


def label_pairs(reference: pl.DataFrame, taught: pl.DataFrame) -> pl.DataFrame:
    """The same knowledge as pairs: a labelled row with its reference row, or with the nearest ones if it has none."""
    alone = taught.filter(pl.col("truth").is_null())
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
    alike = (vectorizer.fit_transform(reference["name"]) @ vectorizer.transform(alone["name"]).T).T.toarray()
    nearest = reference["id"].gather(np.argsort(-alike, axis=1, kind="stable")[:, :WRONG_PER_ROW].ravel())
    wrong = pl.DataFrame(
        {"left_id": np.repeat(alone["row"].to_numpy(), WRONG_PER_ROW), "right_id": nearest, "label": 0}
    )
    right = taught.drop_nulls("truth").select(left_id="row", right_id="truth", label=1)
    return pl.concat([right, wrong], how="vertical_relaxed")


def compare(task: str, reference: pl.DataFrame, listed: pl.DataFrame, folder: Path, python: str, seed: int) -> None:
    known = pl.col("id").is_in(reference["id"].implode())
    labelled = np.random.default_rng(seed).random(listed.height) < 0.5
    listed = listed.with_columns(labelled=labelled, truth=pl.when(known).then(pl.col("id").cast(pl.String)))
    listed = listed.with_row_index("row")
    columns = [column for column in reference.columns if column != "id"]
    reference.write_csv(folder / "reference.csv")
    listed.select("id", "labelled", *columns).write_csv(folder / "emm.csv")
    listed.select(*columns, id="row").write_csv(folder / "list.csv")
    label_pairs(reference, listed.filter("labelled")).write_csv(folder / "labels.csv")
    test = listed.filter(~pl.col("labelled"))
    harness.show(task, f"{listed.height:,} names against {reference.height:,}")

    command = [harness.PGMATCH, "match", folder / "list.csv", folder / "reference.csv", "--out", folder / "out.csv"]
    for name, more in {"  pgmatch, no labels": [], "  pgmatch": ["--labels", folder / "labels.csv"]}.items():
        run = harness.timed(*command, *more)
        found = pl.read_csv(folder / "out.csv", infer_schema=False)["reference_id"].filter(~labelled)
        harness.show(name, f"{run.seconds:.1f} s, {spelt(quality(found, test['truth']))}")

    if not python:
        return
    run = harness.timed(python, "-c", EMM, folder)
    out = test.join(
        pl.read_csv(folder / "emm_out.csv"), left_on="row", right_on="uid", how="left", maintain_order="left"
    )
    ids, scores = out["gt"].cast(pl.String), out["nm_score"].fill_null(0).to_numpy()
    harness.show("  emm at 0.5", f"{run.seconds:.1f} s, {spelt(at_threshold(ids, scores, 0.5, test['truth']))}")
    harness.show("  emm at its best threshold", spelt(at_best_threshold(ids, scores, test["truth"])))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--emm-python", default=sys.executable, help="a Python that has emm; empty to leave it out")
    arguments = parser.parse_args()
    with harness.workplace() as (folder, _):
        for task in (patstat, generated):
            reference, listed = task(arguments.data, np.random.default_rng(arguments.seed))
            compare(task.__name__, reference, listed, folder, arguments.emm_python, arguments.seed)


if __name__ == "__main__":
    main()
