"""The inputs that each interface is benchmarked on."""

from dataclasses import dataclass
from pathlib import Path

QUERY = "person > 0.3 and not bucket:chosen"
BUCKET_QUERY = "car > 0.1"
CLASS_NAMES = [f"class {index}" for index in range(5)]
"""The classes of the file of labels."""
SEARCH_TEXT = "a red bicycle"


@dataclass
class Job:
    """The paths of one benchmark run."""

    directory: Path
    """A private directory for the library and all output."""
    photos: Path | None
    """None if the rows are generated."""
    example: Path
    labels: Path

    @property
    def library(self) -> Path:
        return self.directory / "timed.mtlib"

    @property
    def moved(self) -> Path:
        return self.directory / "moved"
