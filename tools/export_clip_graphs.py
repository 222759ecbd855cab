"""Write CLIP's ONNX graphs, without their weights, into `models/`.

Run `python -m tools.export_clip_graphs` in the checkout, with onnx installed. The graphs are built
from ONNX Runtime's fused operators, which tracing the PyTorch model does not produce.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from tools.graph_files import MODELS_DIRECTORY, save_graph

LAYER_COUNT, HEAD_WIDTH, EMBEDDING_WIDTH = 12, 64, 512
IMAGE_WIDTH, GRID_SIZE, PATCH_SIZE = 768, 7, 32
TEXT_WIDTH, CONTEXT_LENGTH, VOCABULARY_SIZE = 512, 77, 49_408
PIXEL_MEAN = 255 * np.array([0.48145466, 0.4578275, 0.40821073])
PIXEL_DEVIATION = 255 * np.array([0.26862954, 0.26130258, 0.27577711])
MERGE_COUNTS = {2: 4, 4: 5, 6: 6, 7: 4, 8: 5, 9: 6}
"""By layer index, the number of image tokens that are merged away after its attention."""
RUNTIME_DOMAIN = "com.microsoft"


class GraphBuilder:
    """Accumulates the nodes of a transformer of `width` channels. Values are referenced by name."""

    def __init__(self, width: int, quantize: bool) -> None:
        self.width, self.quantize = width, quantize
        self._graph = helper.make_graph([], "clip", [], [])
        self._tensors: dict[str, tuple[int, Sequence[int]]] = {}

    def add_node(
        self, operator: str, *inputs: str | ArrayLike, output_count: int = 1, **attributes: Any
    ) -> str:
        """Add a node, and return its last output. An input that is not a name is a constant."""
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        outputs = [f"v{len(self._graph.node)}_{index}" for index in range(output_count)]
        self._graph.node.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[-1]

    def _add_constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"c{len(self._graph.initializer)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def add_weight(self, name: str, *shape: int, element_type: int = TensorProto.FLOAT) -> str:
        """Declare the tensor `name`, which is supplied at run time."""
        self._tensors[name] = element_type, shape
        return name

    def add_slice(self, value: str, start: int, stop: int, step: int = 1) -> str:
        """Add `value[:, start:stop:step]`."""
        return self.add_node("Slice", value, [start], [stop], [1], [step])

    def add_linear(self, value: str, name: str, shape: Sequence[int], has_bias: bool = True) -> str:
        """Add the layer `name`, whose weight has `shape`: outputs first, and then inputs."""
        output_count, input_count = shape[0], int(np.prod(shape[1:]))
        bias = self.add_weight(f"{name}.bias", output_count) if has_bias else ""
        if self.quantize:
            codes = self.add_weight(
                f"{name}.weight:codes", input_count, output_count, element_type=TensorProto.INT8
            )
            scales = self.add_weight(f"{name}.weight:scales", output_count)
            return self.add_node(
                "DynamicQuantizeMatMul", value, codes, scales, "", bias, domain=RUNTIME_DOMAIN
            )
        weight = self.add_node("Flatten", self.add_weight(f"{name}.weight", *shape))
        product = self.add_node("MatMul", value, self.add_node("Transpose", weight))
        return self.add_node("Add", product, bias) if has_bias else product

    def add_layer_norm(self, value: str, name: str) -> str:
        """Add the layer normalisation `name`."""
        weights = (self.add_weight(f"{name}.{part}", self.width) for part in ("weight", "bias"))
        return self.add_node("LayerNormalization", value, *weights)

    def add_attention(
        self,
        tokens: str,
        layer: str,
        bias: str = "",
        is_causal: bool = False,
        first_only: bool = False,
    ) -> tuple[str, str]:
        """Add the residual attention of `layer`, and return the new tokens and the keys.

        `bias` is added to the attention logits. With `first_only`, only token 0 is computed.
        """

        def project(value: str, name: str) -> str:
            return self.add_linear(value, f"{layer}.self_attn.{name}_proj", [self.width] * 2)

        sources = targets = self.add_layer_norm(tokens, f"{layer}.layer_norm1")
        if first_only:
            tokens, targets = self.add_slice(tokens, 0, 1), self.add_slice(targets, 0, 1)
            bias = bias and self.add_node("Slice", bias, [0], [1], [2])
        keys = project(sources, "k")
        attended = self.add_node(
            "MultiHeadAttention",
            *(project(targets, "q"), keys, project(sources, "v"), "", "", bias),
            num_heads=self.width // HEAD_WIDTH,
            unidirectional=int(is_causal),
            domain=RUNTIME_DOMAIN,
        )
        return self.add_node("Add", tokens, project(attended, "out")), keys

    def add_perceptron(self, tokens: str, layer: str) -> str:
        """Add the residual two-layer perceptron of `layer`."""
        hidden = self.add_layer_norm(tokens, f"{layer}.layer_norm2")
        hidden = self.add_linear(hidden, f"{layer}.mlp.fc1", (4 * self.width, self.width))
        hidden = self.add_node("Gelu", hidden, domain=RUNTIME_DOMAIN)
        hidden = self.add_linear(hidden, f"{layer}.mlp.fc2", (self.width, 4 * self.width))
        return self.add_node("Add", tokens, hidden)

    def save(
        self,
        name: str,
        output_directory: Path,
        input_type: int,
        input_shape: Sequence[int | str],
        output: str,
    ) -> None:
        """Write the graph from the input `given` to the value `output`."""
        self._graph.input.append(helper.make_tensor_value_info("given", input_type, input_shape))
        self._graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10)
        save_graph(model, self._tensors, name, output_directory)


def add_merge_matrix(builder: GraphBuilder, keys: str, token_count: int, merge_count: int) -> str:
    """Add a (batch, `token_count - merge_count`, `token_count`) matrix of which tokens to merge.

    This is the bipartite matching of Token Merging (Bolya and others): each even token is paired
    with the odd one whose `keys` are nearest, and the `merge_count` nearest pairs are merged. The
    class token, at index 0, is left alone.
    """
    add, identity = builder.add_node, add_identity(builder, token_count)
    source_count, target_count = (token_count - 1) // 2, token_count // 2
    metric = add("ReduceMean", add("Reshape", keys, [0, 0, -1, HEAD_WIDTH]), [2], keepdims=0)
    metric = add("LpNormalization", metric)
    sources, targets = (builder.add_slice(metric, start, token_count, 2) for start in (2, 1))
    cosines = add("MatMul", sources, add("Transpose", targets, perm=[0, 2, 1]))
    order = add("TopK", add("ReduceMax", cosines, [2], keepdims=0), [source_count], output_count=2)
    merged = builder.add_slice(order, 0, merge_count)
    kept = builder.add_slice(order, merge_count, source_count)
    partners = add("GatherElements", add("ArgMax", cosines, axis=2, keepdims=0), merged, axis=1)
    source_rows = add("Gather", identity, np.arange(2, token_count, 2))
    assignment = add("Gather", add_identity(builder, target_count), partners)
    absorbed = add(
        "MatMul", add("Transpose", assignment, perm=[0, 2, 1]), add("Gather", source_rows, merged)
    )
    return add(
        "Concat",
        add("Gather", identity, add("Mul", builder.add_slice(order, 0, 1), 0)),
        add("Gather", source_rows, kept),
        add("Add", absorbed, add("Gather", identity, np.arange(1, token_count, 2))),
        axis=1,
    )


def add_identity(builder: GraphBuilder, size: int) -> str:
    """Add the identity matrix of `size` rows."""
    return builder.add_node("EyeLike", builder.add_node("ConstantOfShape", [size, size]))


def add_image_tokens(builder: GraphBuilder) -> str:
    """Add the embedding of (batch, 224, 224, 3) bytes as a class token and 49 patch tokens."""
    add, prefix = builder.add_node, "vision_model.embeddings"
    patches = add("Reshape", "given", [0, GRID_SIZE, PATCH_SIZE, GRID_SIZE, PATCH_SIZE, 3])
    patches = add("Transpose", patches, perm=[0, 1, 3, 5, 2, 4])
    patches = add("Cast", add("Reshape", patches, [0, GRID_SIZE**2, 3, -1]), to=TensorProto.FLOAT)
    patches = add("Mul", add("Sub", patches, PIXEL_MEAN[:, None]), 1 / PIXEL_DEVIATION[:, None])
    tokens = builder.add_linear(
        add("Reshape", patches, [0, 0, -1]),
        f"{prefix}.patch_embedding",
        (IMAGE_WIDTH, 3, PATCH_SIZE, PATCH_SIZE),
        has_bias=False,
    )
    class_token = add(
        "Expand",
        builder.add_weight(f"{prefix}.class_embedding", IMAGE_WIDTH),
        add("Shape", builder.add_slice(tokens, 0, 1)),
    )
    positions = builder.add_weight(
        f"{prefix}.position_embedding.weight", GRID_SIZE**2 + 1, IMAGE_WIDTH
    )
    tokens = add("Add", add("Concat", class_token, tokens, axis=1), positions)
    return builder.add_layer_norm(tokens, "vision_model.pre_layrnorm")


def export_image_graph(
    output_directory: Path, optimize: bool = True, merge_counts: Mapping[int, int] = MERGE_COUNTS
) -> None:
    """Write `clip-picture`, from (batch, 224, 224, 3) bytes to (batch, 512) embeddings.

    With `optimize`, it is int8, merges tokens by `merge_counts`, and computes only the class token
    in the last layer. Without, it is the published float32 network.
    """
    builder = GraphBuilder(IMAGE_WIDTH, quantize=optimize)
    add, tokens = builder.add_node, add_image_tokens(builder)
    token_count, patch_counts, bias = GRID_SIZE**2 + 1, "", ""
    for index in range(LAYER_COUNT):
        layer, is_last = f"vision_model.encoder.layers.{index}", index == LAYER_COUNT - 1
        tokens, keys = builder.add_attention(tokens, layer, bias, first_only=optimize and is_last)
        if optimize and index in merge_counts:
            matrix = add_merge_matrix(builder, keys, token_count, merge_counts[index])
            token_count -= merge_counts[index]
            # A token counts as the patches that it holds, both in the mean and in attention.
            matrix = add("Mul", matrix, patch_counts) if patch_counts else matrix
            totals = add("ReduceSum", matrix, [2])
            tokens = add("MatMul", add("Div", matrix, totals), tokens)
            patch_counts = add("Transpose", totals, perm=[0, 2, 1])
            bias = add("Unsqueeze", add("Log", patch_counts), [1])
            bias = add("Expand", bias, [1, 1, token_count, token_count])
        tokens = builder.add_perceptron(tokens, layer)
    builder.quantize = False
    pooled = builder.add_layer_norm(add("Gather", tokens, 0, axis=1), "vision_model.post_layernorm")
    output = builder.add_linear(
        pooled, "visual_projection", (EMBEDDING_WIDTH, IMAGE_WIDTH), has_bias=False
    )
    input_shape = ["batch", GRID_SIZE * PATCH_SIZE, GRID_SIZE * PATCH_SIZE, 3]
    builder.save("clip-picture", output_directory, TensorProto.UINT8, input_shape, output)


def export_text_graph(output_directory: Path) -> None:
    """Write `clip-phrase`, from (length,) token ids to a (512,) embedding.

    It runs once for a query, so it stays in float32.
    """
    builder, prefix = GraphBuilder(TEXT_WIDTH, quantize=False), "text_model.embeddings"
    add = builder.add_node
    table = builder.add_weight(f"{prefix}.token_embedding.weight", VOCABULARY_SIZE, TEXT_WIDTH)
    positions = builder.add_weight(
        f"{prefix}.position_embedding.weight", CONTEXT_LENGTH, TEXT_WIDTH
    )
    positions = add("Slice", positions, [0], add("Shape", "given"))
    tokens = add("Unsqueeze", add("Add", add("Gather", table, "given"), positions), [0])
    for index in range(LAYER_COUNT):
        layer = f"text_model.encoder.layers.{index}"
        tokens, _ = builder.add_attention(tokens, layer, is_causal=True)
        tokens = builder.add_perceptron(tokens, layer)
    end_token = add("Gather", add("Squeeze", tokens, [0]), -1)
    pooled = builder.add_layer_norm(end_token, "text_model.final_layer_norm")
    output = builder.add_linear(
        pooled, "text_projection", (EMBEDDING_WIDTH, TEXT_WIDTH), has_bias=False
    )
    builder.save("clip-phrase", output_directory, TensorProto.INT64, ["length"], output)


if __name__ == "__main__":
    export_image_graph(MODELS_DIRECTORY)
    export_text_graph(MODELS_DIRECTORY)
