"""Record the outputs of the publishers' implementations on sample inputs, for the tests.

Run it from the checkout, with the `export` extra installed.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from mediatable.concepts.weights import CLIP, MOBILENET, SIGLIP

ROOT = Path(__file__).parents[1]
PHOTOS = ["cat", "coffee", "stream"]
PHRASES = ["a photo of cat", "A red  bicycle, in SNOW!", "café crème"]


def record_mobilenet(images: list[Image.Image]) -> dict[str, np.ndarray]:
    """Return timm's features of the top left 256x256 pixels of `images`."""
    import timm

    mobilenet = timm.create_model(f"hf-hub:{MOBILENET.repository}", pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(mobilenet)
    transform = timm.data.create_transform(**config | {"input_size": (3, 256, 256), "crop_pct": 1})
    batch = torch.stack([transform(image.crop((0, 0, 256, 256))) for image in images])
    return {"mobilenet": mobilenet.eval()(batch).numpy()}


def record_dual_encoder(
    name: str, repository: str, images: list[Image.Image]
) -> dict[str, np.ndarray]:
    """Return the embeddings of `PHRASES` and of `images`, resized to a square without cropping."""
    squares = [image.resize((224, 224), Image.Resampling.BICUBIC) for image in images]
    inputs = AutoProcessor.from_pretrained(repository)(
        text=PHRASES, images=squares, padding="max_length", return_tensors="pt"
    )
    outputs = AutoModel.from_pretrained(repository)(**inputs)
    return {
        f"{name}_pictures": outputs.image_embeds.numpy(),
        f"{name}_phrases": outputs.text_embeds.numpy(),
    }


@torch.no_grad()
def main() -> None:
    """Update the named networks' arrays in `tests/concepts/reference.npz`."""
    recorders = {
        "mobilenet": record_mobilenet,
        "siglip": partial(record_dual_encoder, "siglip", SIGLIP.repository),
        "clip": partial(record_dual_encoder, "clip", CLIP.repository),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", choices=recorders)
    images = [Image.open(ROOT / f"assets/samples/{name}.jpg").convert("RGB") for name in PHOTOS]
    path = ROOT / "tests/concepts/reference.npz"
    arrays = dict(np.load(path)) | {"photos": PHOTOS, "phrases": PHRASES}
    for name in parser.parse_args().networks:
        arrays |= recorders[name](images)
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    main()
