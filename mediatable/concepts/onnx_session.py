"""An ONNX Runtime session of a shipped graph, with its publisher's weights."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import safe_open

from mediatable.concepts.quantization import load_quantized_tensors
from mediatable.concepts.weights import TENSORS_FILE, Weights
from mediatable.utils.arrays import Floats


class OnnxSession:
    """A thread-safe inference session. Each call runs only on the calling thread."""

    def __init__(self, name: str, weights: Weights, graph_directory: Path | None = None) -> None:
        """Load `{name}.onnx`, from `graph_directory` or `models`, with the tensors of `weights`."""
        # By default, its wheels send telemetry to Microsoft as soon as they are imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        models_directory = graph_directory or files("mediatable.models")
        names: list[str] = json.loads((models_directory / f"{name}.json").read_bytes())
        tensors = load_quantized_tensors(
            weights.directory / TENSORS_FILE,
            [key.removesuffix(":codes") for key in names if key.endswith(":codes")],
            weights.directory / f"{name}.int8.safetensors",
        )
        with safe_open(weights.directory / TENSORS_FILE, "numpy") as tensor_file:
            tensors |= {key: tensor_file.get_tensor(key) for key in names if key not in tensors}
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensor) for tensor in tensors.values()]
        options.add_external_initializers(list(tensors), values)
        self._session = onnxruntime.InferenceSession(
            (models_directory / f"{name}.onnx").read_bytes(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, input_array: NDArray[Any]) -> Floats:
        """Return the graph's first output for `input_array`."""
        output: Floats = self._session.run(None, {"given": input_array})[0]
        return output
