"""Score, sort and categorize large collections of pictures."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from mediatable.errors import MediaTableError

if TYPE_CHECKING:
    from mediatable.api.evaluation import Evaluation, Retrieval, evaluate, evaluate_retrieval
    from mediatable.api.heat_maps import explain
    from mediatable.api.library import Library
    from mediatable.api.pictures import Picture, Pictures
    from mediatable.api.review import Review
    from mediatable.api.scoring import Result, download, score
    from mediatable.api.training import train
    from mediatable.concepts.base import HeatMap
    from mediatable.library.query.lexer import QueryError
    from mediatable.sources.web.photos import Search
else:
    _MODULES_BY_NAME = {
        **dict.fromkeys(
            ["Evaluation", "Retrieval", "evaluate", "evaluate_retrieval"], "api.evaluation"
        ),
        **dict.fromkeys(["Result", "download", "score"], "api.scoring"),
        "explain": "api.heat_maps",
        "HeatMap": "concepts.base",
        "train": "api.training",
        **dict.fromkeys(["Picture", "Pictures"], "api.pictures"),
        "Library": "api.library",
        "Review": "api.review",
        "QueryError": "library.query.lexer",
        "Search": "sources.web.photos",
    }

    def __getattr__(name: str) -> object:
        """Import `name` on first use, so that `mediatable --help` doesn't wait for numpy."""
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module 'mediatable' has no attribute {name!r}")
        return getattr(import_module(f"mediatable.{_MODULES_BY_NAME[name]}"), name)


# Without a handler, `logging` would print warnings to the calling program's standard error.
logging.getLogger(__name__).addHandler(logging.NullHandler())

__all__ = [
    "Evaluation",
    "HeatMap",
    "Library",
    "MediaTableError",
    "Picture",
    "Pictures",
    "QueryError",
    "Result",
    "Retrieval",
    "Review",
    "Search",
    "download",
    "evaluate",
    "evaluate_retrieval",
    "explain",
    "score",
    "train",
]
