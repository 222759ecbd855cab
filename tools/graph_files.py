"""Writing an ONNX graph without its weights, in the form that `OnnxSession` loads."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

MODELS_DIRECTORY = Path(__file__).parents[1] / "models"


def save_graph(
    model: onnx.ModelProto,
    tensors: Mapping[str, tuple[int, Sequence[int]]],
    name: str,
    output_directory: Path = MODELS_DIRECTORY,
) -> None:
    """Write `model` to `{name}.onnx`, and the names of `tensors` to `{name}.json`.

    `tensors` holds the element type and shape of each weight, for which a placeholder is added.
    """
    for tensor, (tensor_type, shape) in tensors.items():
        placeholder = model.graph.initializer.add(name=tensor, data_type=tensor_type, dims=shape)
        placeholder.data_location = onnx.TensorProto.EXTERNAL
        placeholder.external_data.add(key="location", value="supplied at run time")
    (output_directory / f"{name}.onnx").write_bytes(model.SerializeToString())
    (output_directory / f"{name}.json").write_text(json.dumps(list(tensors), indent=0) + "\n")
