"""Pretrained weights: their published source, and their path in the user's data directory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs

TENSORS_FILE = "model.safetensors"
SIGLIP_TOKENIZER_FILE = "spiece.model"
CLIP_TOKENIZER_FILE = "tokenizer.json"


class WeightsFile(NamedTuple):
    """The name, size in bytes and checksum of one published file."""

    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Weights:
    """The files of one pretrained network, at a fixed revision."""

    repository: str
    """The Hugging Face repository."""
    revision: str
    files: tuple[WeightsFile, ...]

    @property
    def directory(self) -> Path:
        """The local directory. A file gets its final name there only after its hash is verified."""
        default_root = platformdirs.user_data_path("mediatable", False) / "weights"
        root = Path(os.environ.get("MEDIATABLE_WEIGHTS") or default_root).absolute()
        return root / self.repository.replace("/", "--")

    @property
    def missing_files(self) -> list[WeightsFile]:
        """The files that are absent from `directory` or have the wrong size."""

        def is_complete(file: WeightsFile) -> bool:
            path = self.directory / file.name
            return path.is_file() and path.stat().st_size == file.size

        return [file for file in self.files if not is_complete(file)]

    @property
    def missing_bytes(self) -> int:
        """The total size of `missing_files`."""
        return sum(file.size for file in self.missing_files)


MOBILENET = Weights(
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "331fb803779522b685cf942e15f914fb6741c1eb",
    (
        WeightsFile(
            TENSORS_FILE,
            15_223_016,
            "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
        ),
    ),
)
SIGLIP = Weights(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    (
        WeightsFile(
            SIGLIP_TOKENIZER_FILE,
            798_330,
            "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec",
        ),
        WeightsFile(
            TENSORS_FILE,
            812_672_320,
            "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        ),
    ),
)
CLIP = Weights(
    "laion/CLIP-ViT-B-32-laion2B-s34B-b79K",
    "1a25a446712ba5ee05982a381eed697ef9b435cf",
    (
        WeightsFile(
            CLIP_TOKENIZER_FILE,
            2_224_041,
            "b556ac8c99757ffb677208af34bc8c6721572114111a6e0aaf5fa69ff0b8d842",
        ),
        WeightsFile(
            TENSORS_FILE,
            605_157_884,
            "74813fbcdc750f235c9784c367ca1394d2a5c25eb0aac92761752ac239db7cff",
        ),
    ),
)
