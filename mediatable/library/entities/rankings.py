"""Score columns computed from signatures: a bucket's, a text search's, and `likeness`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from mediatable.library.storage.schema import get_score_key
from mediatable.library.storage.table import Table
from mediatable.utils.arrays import Floats, Int8s

LIKENESS = "likeness"
COLUMN_PREFIXES = {"bucket": "bucket.", "phrase": "search.", LIKENESS: ""}
"""The start of a ranking's column name, by its kind."""


@dataclass(frozen=True)
class Ranking:
    """A linear function of one model's signatures."""

    id: str
    """For a bucket's ranking, the bucket's key."""
    kind: Literal["bucket", "phrase", "likeness"]
    model: str
    """The id of the model whose signatures it applies to."""
    weights: list[float]
    bias: float = 0
    text: str = ""
    """The search text, or a label for the example pictures."""
    notes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Deserialize the `record` that `to_record` returned."""
        return cls(
            id=record["id"],
            kind=record["kind"],
            model=record["model"],
            weights=record["weights"],
            bias=record["bias"],
            text=record["text"],
            notes=record["notes"],
        )

    def to_record(self) -> dict[str, Any]:
        """Serialize this ranking, to be stored under `key`."""
        return {
            "id": self.id,
            "kind": self.kind,
            "model": self.model,
            "weights": self.weights,
            "bias": self.bias,
            "text": self.text,
            "notes": self.notes,
        }

    @property
    def key(self) -> str:
        """The key of its record."""
        return f"ranking/{self.id}"

    @property
    def column(self) -> str:
        """The key of its score column."""
        return get_score_key("ranking", self.id)

    @property
    def vector(self) -> Floats:
        """`weights` as an array."""
        return np.array(self.weights, np.float32)

    def score_signatures(self, codes: Int8s, norms: Floats) -> Floats:
        """Score the signatures `codes`, which have these `norms`.

        A ranking without weights matches word lists, and gives NaN here.
        """
        return self.score_products(codes @ self.vector, norms) if self.weights else norms * np.nan

    def score_products(self, products: Floats, norms: Floats) -> Floats:
        """Score signatures from their dot `products` with `weights` and their `norms`."""
        if self.kind == LIKENESS:
            return np.asarray(np.abs((products / norms).clip(0, 1)))
        logits = (products if self.kind == "phrase" else products / norms) + self.bias
        scores: Floats = 1 / (1 + np.exp(-logits.clip(-80, 80)))
        return scores


def get_rankings(table: Table) -> list[Ranking]:
    """Return the rankings of `table` by id, except those whose bucket or model is deleted."""
    rankings = map(Ranking.from_record, table.get_records("ranking").values())
    return [
        ranking
        for ranking in sorted(rankings, key=lambda ranking: ranking.id)
        if f"model/{ranking.model}" in table.records
        and (ranking.kind != "bucket" or ranking.id in table.records)
    ]


def find_ranking(table: Table, ranking_id: str) -> Ranking | None:
    """Return the ranking `ranking_id`, or None."""
    return next((ranking for ranking in get_rankings(table) if ranking.id == ranking_id), None)


def get_text_searches(table: Table) -> list[Ranking]:
    """Return the rankings of the text searches, the most recently requested last."""
    searches = [ranking for ranking in get_rankings(table) if ranking.kind == "phrase"]
    return sorted(searches, key=lambda ranking: ranking.notes["asked"])


def get_ranking_title(table: Table, ranking: Ranking) -> str:
    """Return the heading of the column of `ranking`."""
    if ranking.kind == "bucket":
        return str(table.records[ranking.id]["name"])
    return ranking.text if ranking.kind == "phrase" else LIKENESS


def get_ranking_column_name(table: Table, ranking: Ranking) -> str:
    """Return the name of the column of `ranking` in queries."""
    return COLUMN_PREFIXES[ranking.kind] + get_ranking_title(table, ranking)
