"""XGBoost, KNN and SVM on the labelled pairs of a set, with one family of similarities or with all features."""

import harness
import numpy as np
import polars as pl
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import pgmatch
from pgmatch.compare.records import Floats, Pairs, distinct
from pgmatch.compare.similarities import MENU, measure
from pgmatch.database.connection import Database
from pgmatch.model.fitted import Scorer
from pgmatch.worker import asking
from pgmatch.worker.neighbourhood import Scoring

FAMILIES = ("jaccard", "levenshtein", "cosine")
FOLDS = 5


def features(url: str, labelled: pl.DataFrame) -> dict[str, Floats]:
    """A column per field for each family, and the features that pgmatch's own booster sees."""
    with asking.opened(Database(url), "compared") as matcher:
        ids = [
            asking.record_ids(matcher, labelled[end].to_list(), side)
            for side, end in enumerate(["left_id", "right_id"], 1)
        ]
        around, scorer = Scoring(matcher).covering(distinct(*ids))
        pairs = Pairs.between(*map(around.records.positions, ids))
        assert isinstance(scorer, Scorer)
        every = scorer.features(pairs).values
    sides = [(column.gather(pairs.left), column.gather(pairs.right)) for column in around.records.values]
    tables = {name: np.stack([measure(MENU[name], *both) for both in sides], axis=1) for name in FAMILIES}
    return tables | {"all three": np.hstack(list(tables.values())), "all of pgmatch's": every}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--set", default="fodors-zagats")
    arguments = parser.parse_args()
    folder = arguments.data / arguments.set
    splits = [pl.read_csv(folder / f"{split}.csv.gz", infer_schema=False) for split in ("train", "valid", "test")]
    labelled = pl.concat(splits)
    same, first_test = (labelled["label"] == "1").to_numpy(), labelled.height - splits[-1].height
    with harness.workplace() as (_, url):
        pgmatch.link(folder / "left.csv.gz", folder / "right.csv.gz", database=url, name="compared")
        tables = features(url, labelled)
    scaled = SimpleImputer(keep_empty_features=True), StandardScaler()
    classifiers = {
        "XGBoost": XGBClassifier(n_jobs=1),
        "KNN": make_pipeline(*scaled, KNeighborsClassifier()),
        "SVM": make_pipeline(*scaled, SVC()),
    }
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=arguments.seed)
    harness.show(f"F1 on the test split / over {FOLDS} folds", "".join(f"{name:16}" for name in classifiers))
    for name, table in tables.items():
        figures = ""
        for classifier in classifiers.values():
            tested = classifier.fit(table[:first_test], same[:first_test]).predict(table[first_test:])
            folded = cross_val_predict(classifier, table, same, cv=folds)
            figures += f"{100 * f1_score(same[first_test:], tested):5.1f} / {100 * f1_score(same, folded):5.1f}   "
        harness.show(name, figures)


if __name__ == "__main__":
    main()
