"""DBSCAN over sentence embeddings beside the default method, pairwise and by exact clusters."""

import tempfile
import time
import uuid
from pathlib import Path

import harness
import numpy as np
import polars as pl
from psycopg.types.json import Jsonb

import pgmatch
from pgmatch.compare import vectors
from pgmatch.compare.records import Floats
from pgmatch.database.connection import Database
from pgmatch.learning.evaluation import cluster_quality
from pgmatch.worker.service import run_once


def keep_embeddings(folder: Path, model: str) -> None:
    """Have the worker take each text's embedding from the folder, and add those that it has to work out."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix, embed, known = Path(model).name, vectors.semantic_vectors, {}
    for file in folder.glob(f"{prefix}-*.parquet"):
        kept = pl.read_parquet(file)
        known |= dict(zip(kept["text"], kept["vector"].to_numpy(), strict=True))
    harness.show("Embeddings kept from earlier runs", f"{len(known):,}")

    def embedded(texts: pl.Series, model: str) -> Floats:
        if new := sorted(set(texts) - known.keys()):
            found = embed(pl.Series(new), model)
            pl.DataFrame({"text": new, "vector": found}).write_parquet(folder / f"{prefix}-{uuid.uuid4().hex}.parquet")
            known.update(zip(new, found, strict=True))
        return np.stack([known[text] for text in texts])

    vectors.semantic_vectors = embedded


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--set", default="musicbrainz-20k")
    parser.add_argument("--model", default="sentence-transformers/all-mpnet-base-v2")
    parser.add_argument("--epsilons", type=float, nargs="*", default=[0.05, 0.1, 0.15, 0.2, 0.25])
    parser.add_argument("--with-model", action="store_true", help="also the default method with these embeddings")
    parser.add_argument("--embeddings", type=Path, default=Path(tempfile.gettempdir()) / "pgmatch-embeddings")
    arguments = parser.parse_args()
    folder = arguments.data / arguments.set
    truth = pl.read_csv(folder / "truth.csv.gz", infer_schema=False)
    keep_embeddings(arguments.embeddings, arguments.model)

    def report(name: str, rows: pl.DataFrame, started: float) -> None:
        found = rows.join(truth, on="id")
        quality = cluster_quality(found["entity_id"].to_numpy(), found["entity"].to_numpy())
        figures = f"pairwise F1 {100 * quality.pairwise.f1:.1f}, exact clusters {100 * quality.exact.f1:.1f}"
        harness.show(name, f"{figures}, {time.perf_counter() - started:.0f} s")

    with harness.workplace() as (_, url):

        def dedupe(title: str, name: str | None = None, **options: object) -> None:
            started, records = time.perf_counter(), folder / "records.csv.gz"
            report(
                title,
                pgmatch.dedupe(records, database=url, name=name, exclude=["source"], options=options).rows,
                started,
            )

        dedupe("The default method")
        if arguments.with_model:
            dedupe("  with embeddings", embedding_model=arguments.model)
        first, *others = arguments.epsilons
        dedupe(f"DBSCAN, epsilon {first}", "songs", method="dbscan", embedding_model=arguments.model, epsilon=first)
        for epsilon in others:
            started = time.perf_counter()
            with Database(url).connect() as connection:
                connection.execute("SELECT pgmatch.set_options('songs', %s)", [Jsonb({"epsilon": epsilon})])
            run_once(Database(url))
            report(f"  linked again at {epsilon}", pgmatch.export("songs", database=url), started)


if __name__ == "__main__":
    main()
