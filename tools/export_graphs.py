"""Write the ONNX graphs of MobileNet and SigLIP, without their weights, into `models/`.

Run `python -m tools.export_graphs` in the checkout, with the `export` extra installed. Beside
each graph goes a list of the tensors that it takes from the publisher's safetensors file.
"""

from collections.abc import Callable, Sequence

import onnx
import onnxscript.optimizer
import timm
import torch
from onnx import helper
from transformers import SiglipModel

from mediatable.concepts.weights import MOBILENET, SIGLIP
from tools.graph_files import save_graph

PREFIX = "network."

type ForwardFunction = Callable[[torch.nn.Module, torch.Tensor], torch.Tensor]


class ExportWrapper(torch.nn.Module):
    """A module that applies `forward_function` to `network`, and drops the batch axis."""

    def __init__(self, network: torch.nn.Module, forward_function: ForwardFunction) -> None:
        super().__init__()
        self.network, self.forward_function = network, forward_function

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        """Return the output for one input. The parameter's name is the graph's input name."""
        return self.forward_function(self.network, given)[0]


def normalize_pixels(
    pixels: torch.Tensor, mean: Sequence[float], deviation: Sequence[float]
) -> torch.Tensor:
    """Convert (height, width, 3) bytes to a (1, 3, height, width) batch of standardised floats."""
    offset, scale = (255 * torch.tensor(values).view(3, 1, 1) for values in (mean, deviation))
    return ((pixels.permute(2, 0, 1).float() - offset) * (1 / scale))[None]


def compute_mobilenet_features(network: torch.nn.Module, pixels: torch.Tensor) -> torch.Tensor:
    """Return the pooled features of `pixels` before the classifier of `network`."""
    config = network.pretrained_cfg
    features = network.forward_features(normalize_pixels(pixels, config["mean"], config["std"]))
    return network.forward_head(features, pre_logits=True)


def compute_siglip_image_features(network: torch.nn.Module, pixels: torch.Tensor) -> torch.Tensor:
    """Return the embedding of `pixels` from the vision model of `network`."""
    return network.vision_model(normalize_pixels(pixels, [0.5] * 3, [0.5] * 3)).pooler_output


def compute_siglip_text_features(network: torch.nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    """Return the embedding of `tokens` from the text model of `network`."""
    return network.text_model(tokens[None]).pooler_output


def quantize_graph(
    graph: onnx.GraphProto, shapes: dict[str, list[int]]
) -> dict[str, tuple[int, list]]:
    """Replace the encoder layers' matrix products in `graph` with dynamically quantised ones.

    `shapes` holds the shape of each weight. Return the type and shape of each new tensor.
    """
    transposed = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "Transpose" and node.input[0] in shapes and ".layers." in node.input[0]
    }
    nodes, tensors = [], {}
    for node in graph.node:
        if node.op_type == "MatMul" and (name := transposed.get(node.input[1])):
            output_count, input_count = shapes[name]
            tensors[f"{name}:codes"] = onnx.TensorProto.INT8, [input_count, output_count]
            tensors[f"{name}:scales"] = onnx.TensorProto.FLOAT, [output_count]
            input_names = [node.input[0], f"{name}:codes", f"{name}:scales"]
            bias = next(consumer for consumer in graph.node if node.output[0] in consumer.input)
            assert bias.op_type == "Add"
            nodes.append(
                helper.make_node(
                    "DynamicQuantizeMatMul",
                    [*input_names, "", bias.input[1]],
                    bias.output,
                    domain="com.microsoft",
                )
            )
        elif node.output[0] not in {*transposed, *(earlier.output[0] for earlier in nodes)}:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return tensors


def export_graph(
    name: str,
    network: torch.nn.Module,
    forward_function: ForwardFunction,
    example: torch.Tensor,
    dynamic_size: bool = False,
    quantize: bool = False,
) -> None:
    """Write `models/{name}.onnx` and its tensor list, tracing `forward_function` on `example`.

    `dynamic_size` allows any height and width, and `quantize` uses int8 weights in the encoder.
    """
    sizes = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},) if dynamic_size else None
    model = torch.onnx.export(
        ExportWrapper(network, forward_function).eval(),
        (example,),
        dynamic_shapes=sizes,
        opset_version=20,
        optimize=False,
        verbose=False,
    ).model_proto
    # As inputs, the weights cannot be constant-folded while the graph is optimised.
    shapes = {}
    for tensor in list(model.graph.initializer):
        if tensor.name.removeprefix(PREFIX) in network.state_dict():
            shapes[tensor.name] = list(tensor.dims)
            model.graph.input.append(
                helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
            model.graph.initializer.remove(tensor)
    model = onnxscript.optimizer.optimize(model)
    graph = model.graph
    tensors = {name: (onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()}
    if quantize:
        tensors |= quantize_graph(graph, shapes)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    del graph.input[1:], graph.value_info[:]
    used_names = {input_name for node in graph.node for input_name in node.input}
    for message in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        message.ClearField("metadata_props")  # It holds paths of this installation.
    for node in graph.node:
        node.input[:] = [
            input_name.removeprefix(PREFIX) if input_name in tensors else input_name
            for input_name in node.input
        ]
    required_tensors = {
        name.removeprefix(PREFIX): tensor_type
        for name, tensor_type in tensors.items()
        if name in used_names
    }
    save_graph(model, required_tensors, name)


def main() -> None:
    """Export the graphs of MobileNet and SigLIP."""
    pixels = torch.zeros(224, 224, 3, dtype=torch.uint8)
    mobilenet = timm.create_model(f"hf-hub:{MOBILENET.repository}", pretrained=True)
    export_graph("mobilenet", mobilenet, compute_mobilenet_features, pixels, dynamic_size=True)
    siglip = SiglipModel.from_pretrained(SIGLIP.repository, attn_implementation="eager")
    export_graph("siglip-picture", siglip, compute_siglip_image_features, pixels, quantize=True)
    export_graph(
        "siglip-phrase",
        siglip,
        compute_siglip_text_features,
        torch.ones(64, dtype=torch.long),
        quantize=True,
    )


if __name__ == "__main__":
    main()
