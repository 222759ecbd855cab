"""The base class of classifiers of word histograms."""

from dataclasses import dataclass

from mediatable.utils.arrays import Doubles, Int8s, Ints, UInt8s
from mediatable.utils.parallel import ProgressCallback, ignore_progress
from mediatable.vision.estimator import Estimator


@dataclass
class Classifier(Estimator):
    """A one-versus-rest classifier of word histograms."""

    @property
    def shape(self) -> tuple[int, int]:
        """The fitted (bin count, class count)."""
        raise NotImplementedError

    def fit(
        self,
        counts: UInt8s,
        targets: Int8s,
        folds: Ints,
        progress: ProgressCallback = ignore_progress,
    ) -> Doubles:
        """Fit to `counts` (n, bins), which may be overwritten because it can take gigabytes.

        `targets` is (n, classes) of 1, -1, or 0 to ignore, and `folds` (n,) is the fold of each
        image. Return (n, classes) decision values, each computed without the image's fold.
        """
        raise NotImplementedError

    def decision_function(self, counts: UInt8s) -> Doubles:
        """Return the decision value of each class for the `counts` (bins,) of one image."""
        raise NotImplementedError
