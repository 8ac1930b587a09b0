"""The menu of similarities that a field can ask for."""

SIMILARITIES = (
    "exact",
    "levenshtein",
    "jaro",
    "jaro_winkler",
    "jaccard",
    "cosine",
    "needleman_wunsch",
    "smith_waterman",
    "monge_elkan",
    "absolute_difference",
)
