"""Reviewing predicted classes from a program."""

from collections.abc import Callable, Iterable

from mediatable.api.pictures import Pictures
from mediatable.errors import MediaTableError
from mediatable.library.service import LibraryService, review
from mediatable.library.similarity.questions import AccuracyEstimate
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath, as_path


class Review:
    """Asks about a collection a page at a time. Each page is refitted to the answers so far."""

    def __init__(
        self,
        service: LibraryService,
        questions: review.Review,
        get_rows: Callable[[Pictures], Ints],
    ) -> None:
        self._service, self._questions, self._get_rows = service, questions, get_rows

    def get_page(self, size: int = 20, *, random: bool = False) -> Pictures:
        """Return the most useful questions, with `predicted` and `confidence`.

        With `random` they are the next of the sample that `estimate_accuracy` rests on.
        """
        self._service.refresh()
        page = self._questions.get_page(size, random)
        columns = {"confidence": page.confidences, "predicted": page.names[:, 0]}
        return Pictures(self._service, page.rows, None, columns)

    def answer(self, pictures: Pictures, names: Iterable[str]) -> None:
        """File each of `pictures` in its class of `names` and in no other; "" is none of them."""
        answers = [names] * len(pictures) if isinstance(names, str) else [*names]
        if len(answers) != len(pictures):
            raise MediaTableError(f"There are {len(pictures)} pictures but {len(answers)} names.")
        rows = self._get_rows(pictures)
        self._questions.answer(dict(zip(rows.tolist(), answers, strict=True)))
        self._service.pictures.record_evidence(rows)

    def estimate_accuracy(self) -> AccuracyEstimate | None:
        """Return the accuracy on the unanswered pictures, or None before ten random answers."""
        self._service.refresh()
        return self._questions.get_page(1).estimate

    def save_model(self, path: AnyPath) -> None:
        """Write the categorizer to `path`, as a model whose concepts are the classes."""
        self._service.refresh()
        self._service.categories.save_model(self._questions, as_path(path))
