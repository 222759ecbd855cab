"""Write `models/mobilenet-cells.onnx`, the MobileNet graph that heat maps use.

Run `python -m tools.export_cell_graph` in the checkout, with onnx installed, after
`tools.export_graphs`.
"""

import onnx
from onnx import TensorProto, helper

from tools.graph_files import MODELS_DIRECTORY, save_graph


def export_cell_graph() -> None:
    """Write MobileNet without its pooling and last ReLU; the output is (1, 1280, rows, columns).

    The layers between those two are affine, so the ReLU of the mean cell is the pooled features.
    """
    model = onnx.load(MODELS_DIRECTORY / "mobilenet.onnx", load_external_data=False)
    graph = model.graph
    *body, pooling, convolution, normalization, activation, _, _ = graph.node
    assert (pooling.op_type, activation.op_type) == ("ReduceMean", "Relu")
    convolution.input[0] = pooling.input[0]
    nodes = [*body, convolution, normalization]
    used_names = {name for node in nodes for name in node.input}
    tensors = [tensor for tensor in graph.initializer if tensor.name in used_names]
    weights = {
        tensor.name: (tensor.data_type, list(tensor.dims))
        for tensor in tensors
        if tensor.data_location == TensorProto.EXTERNAL
    }
    output = helper.make_tensor_value_info(normalization.output[0], TensorProto.FLOAT, None)
    constants = [tensor for tensor in tensors if tensor.name not in weights]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, [output], constants))
    save_graph(model, weights, "mobilenet-cells")


if __name__ == "__main__":
    export_cell_graph()
