"""Networks that embed images and text in one space, and so can search by text."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, ClassVar

import cv2
import numpy as np

from mediatable.concepts.base import TextQueryWeights
from mediatable.concepts.networks import NetworkModel, convert_to_rgb, normalize_vector
from mediatable.concepts.onnx_session import OnnxSession
from mediatable.concepts.weights import CLIP, CLIP_TOKENIZER_FILE, SIGLIP, SIGLIP_TOKENIZER_FILE
from mediatable.errors import MediaTableError
from mediatable.utils.arrays import Floats, Pixels

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

INPUT_SIZE_PIXELS = 224
CLIP_CONTEXT_LENGTH = 77
SIGLIP_CONTEXT_LENGTH = 64
SIGLIP_END_TOKEN = 1
CLASS_OFFSET_NORM = 0.52
"""The typical distance from the embedding of a class name to the background embedding."""
PROMPT = "a photo of {}"
CLASS_PHRASES = {
    "diningtable": "dining table",
    "pottedplant": "potted plant",
    "tvmonitor": "tv monitor",
}
"""The natural-language form of the VOC class names that are not plain words."""


def resize_to_square(pixels: Pixels) -> Pixels:
    """Return all of `pixels`, uncropped, as an RGB square of `INPUT_SIZE_PIXELS`."""
    square = cv2.resize(pixels, (INPUT_SIZE_PIXELS,) * 2, interpolation=cv2.INTER_AREA)
    return convert_to_rgb(np.asarray(square))


def _add_article(class_name: str) -> str:
    """Return `class_name` as the end of a sentence, which separates classes better."""
    phrase = CLASS_PHRASES.get(class_name, class_name).rstrip(".")
    return f"{phrase}." if re.match(r"(?i)(an?|the) ", phrase) else f"a {phrase}."


def _check_token_count(token_count: int, max_token_count: int) -> None:
    if token_count > max_token_count:
        raise MediaTableError(
            f"The search text is too long: {token_count} tokens, and the limit is "
            f"{max_token_count} (about 40 words)."
        )


@dataclass
class DualEncoderModel(NetworkModel):
    """A network with an image encoder and a text encoder."""

    match_cosine: ClassVar[float]
    """The cosine between an image and a query's direction that scores 50%."""
    match_slope: ClassVar[float]
    """The increase in the logit of the score for each unit of that cosine."""

    @cached_property
    def _background(self) -> Floats:
        """The weighted mean embedding of the phrases in `models/background-phrases.json`."""
        with (files("mediatable.models") / f"{self.part_name}-background.npy").open("rb") as stream:
            background: Floats = np.load(stream)
        return background

    def compute_text_features(self, text: str) -> Floats:
        """Return the embedding of `text`, of unit norm."""
        raise NotImplementedError

    def compute_prompt_features(self, text: str) -> Floats:
        """Return the embedding of `PROMPT` filled with `text`, a class name or a query."""
        return self.compute_text_features(
            PROMPT.format(CLASS_PHRASES.get(text, re.sub("[-_/]", " ", text)))
        )

    def compute_query_direction(self, text: str) -> Floats:
        """Return the unit vector from the background phrases' embedding to that of `text`.

        An image that is near every phrase, as a featureless one is, gains nothing along it.
        """
        return normalize_vector(self.compute_prompt_features(text) - self._background)

    def encode_text(self, text: str, is_class: bool = False) -> TextQueryWeights:
        """Return the scorer for the query `text`.

        The scorers of names with `is_class` share one scale, so the highest is the nearest name.
        """
        direction = (
            (self.compute_prompt_features(_add_article(text)) - self._background)
            / CLASS_OFFSET_NORM
            if is_class
            else self.compute_query_direction(text)
        )
        directions = np.vstack([direction, self.heads.weights_])
        projections = directions @ self.whitening.axes_.T * self.whitening.deviations_
        projections /= np.linalg.norm(projections, axis=1, keepdims=True)
        return TextQueryWeights(
            (self.match_slope * self.whitening.project_direction(direction)).tolist(),
            self.match_slope * (float(direction @ self.whitening.centre_) - self.match_cosine),
            dict(zip(self.concepts, (projections[1:] @ projections[0]).tolist(), strict=True)),
        )


@dataclass
class ClipModel(DualEncoderModel, part="clip"):
    """CLIP ViT-B/32, with a trained head for each concept."""

    match_cosine, match_slope = 0.198, 32.0

    @cached_property
    def _image_session(self) -> OnnxSession:
        return OnnxSession("clip-picture", CLIP)

    @cached_property
    def _text_session(self) -> OnnxSession:
        return OnnxSession("clip-phrase", CLIP)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_file(str(CLIP.directory / CLIP_TOKENIZER_FILE))
        # From tokenizers 1.0, only a compiled tokenizer encodes.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def compute_image_features(self, pixels: Pixels) -> Floats:
        """Return the embedding of `pixels`, of unit norm."""
        return self.compute_batch_features([pixels])[0]

    def compute_batch_features(self, images: Sequence[Pixels]) -> list[Floats]:
        """Return the embedding of each of `images`, from one run of the network."""
        if not images:
            return []
        embeddings = self._image_session(np.stack([resize_to_square(image) for image in images]))
        return [normalize_vector(embedding) for embedding in embeddings]

    def compute_text_features(self, text: str) -> Floats:
        """Return the embedding of `text`, of unit norm, ignoring case."""
        tokens = self._tokenizer.encode(text).ids
        _check_token_count(len(tokens), CLIP_CONTEXT_LENGTH)
        return normalize_vector(self._text_session(np.array(tokens, np.int64)))


@dataclass
class SiglipModel(DualEncoderModel, part="siglip"):
    """SigLIP. A concept's head is the embedding of its name."""

    match_cosine, match_slope = 0.185, 30.0

    @cached_property
    def _image_session(self) -> OnnxSession:
        return OnnxSession("siglip-picture", SIGLIP)

    @cached_property
    def _text_session(self) -> OnnxSession:
        return OnnxSession("siglip-phrase", SIGLIP)

    @cached_property
    def _tokenizer(self) -> SentencePieceProcessor:
        from sentencepiece import SentencePieceProcessor

        path = SIGLIP.directory / SIGLIP_TOKENIZER_FILE
        return SentencePieceProcessor(model_proto=path.read_bytes())

    def compute_image_features(self, pixels: Pixels) -> Floats:
        """Return the embedding of `pixels`, of unit norm."""
        return normalize_vector(self._image_session(resize_to_square(pixels)))

    def compute_text_features(self, text: str) -> Floats:
        """Return the embedding of `text`, of unit norm, ignoring case and punctuation."""
        stripped = "".join(char for char in text.lower() if char not in string.punctuation)
        tokens = self._tokenizer.encode(" ".join(stripped.split()))
        _check_token_count(len(tokens), SIGLIP_CONTEXT_LENGTH - 1)
        padding = [SIGLIP_END_TOKEN] * (SIGLIP_CONTEXT_LENGTH - len(tokens))
        return normalize_vector(self._text_session(np.array(tokens + padding)))
