"""Quantize an ONNX graph's matrix products and token embeddings to int8."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

# Without VNNI, x86 adds pairs of products in 16 bits, which full-range weights would overflow.
MAX_QUANTIZED_WEIGHT = 63
MIN_QUANTIZED_DIMENSION = 128  # below this, quantizing the input costs more time than it saves
MIN_QUANTIZED_ROWS = 10_000  # of an embedding table: a vocabulary, rather than positions


def is_quantized_matrix(shape: Sequence[int]) -> bool:
    return len(shape) == 2 and min(shape) >= MIN_QUANTIZED_DIMENSION


def is_quantized_table(shape: Sequence[int]) -> bool:
    return len(shape) == 2 and shape[0] >= MIN_QUANTIZED_ROWS


def _quantize_matrix(
    matrix: NDArray[np.float32], max_value: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the int8 matrix and the scale of each column."""
    scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / np.float32(max_value)
    return np.rint(matrix / scales).astype(np.int8), scales


def _build_embedding_nodes(
    node: onnx.NodeProto, table: onnx.TensorProto, constants: dict[str, Any]
) -> list[onnx.NodeProto]:
    """Replace the Gather `node`, and add its int8 table and each row's scale to `constants`."""
    columns, scales = _quantize_matrix(numpy_helper.to_array(table).T, 127)
    constants[f"{table.name}.int"], constants[f"{table.name}.steps"] = columns.T, scales[:, None]
    ids, target = node.input[1], node.output[0]
    return [
        helper.make_node("Gather", [f"{table.name}.int", ids], [f"{target}.rows"]),
        helper.make_node("Gather", [f"{table.name}.steps", ids], [f"{target}.steps"]),
        helper.make_node("Cast", [f"{target}.rows"], [f"{target}.cast"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{target}.cast", f"{target}.steps"], [target]),
    ]


def _build_quantizer_nodes(source: str) -> list[onnx.NodeProto]:
    """Compute the uint8 tensor `{source}.int`, and `{source}.step`, the scale of each token.

    No node writes a float tensor of the input's size.
    """
    nodes = []

    def add_node(operation: str, inputs: list[str], suffix: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"{source}.{suffix}"], **attributes))
        return f"{source}.{suffix}"

    tokens = add_node("Flatten", [source], "tokens", axis=-1)  # (tokens, width)
    maxima = add_node("ReduceMax", [tokens, "q.last"], "maxima", keepdims=0)
    minima = add_node("ReduceMin", [tokens, "q.last"], "minima", keepdims=0)
    peaks = add_node("Max", [maxima, add_node("Neg", [minima], "negated"), "q.tiny"], "peaks")
    scales = add_node("Mul", [peaks, "q.step"], "scales")
    zero_points = add_node("Expand", ["q.zero", add_node("Shape", [scales], "count")], "zeros")
    quantized = add_node("QuantizeLinear", [tokens, scales, zero_points], "quantized", axis=0)
    add_node("Reshape", [quantized, add_node("Shape", [source], "shape")], "int")
    batch_shape = add_node("Shape", [source], "batch_shape", end=-1)
    step_shape = add_node("Concat", [batch_shape, "q.last"], "step_shape", axis=0)
    add_node("Reshape", [scales, step_shape], "step")
    return nodes


def quantize_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each MatMul by a weight matrix with an int8 one, scaled per token and per column.

    onnxruntime's quantizer uses one scale per batch, so a text's triples would depend on the other
    texts in its batch, and an outlier in one token would reduce the precision of all the others.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    # The exporter stores a shared weight, such as ALBERT's, once, and copies it with Identity.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    constants: dict[str, Any] = {
        "q.zero": np.uint8(128),
        "q.step": np.float32(1 / 127),
        "q.tiny": np.float32(1e-10),
        "q.last": np.array([-1]),
    }
    nodes: list[onnx.NodeProto] = []
    quantized_inputs: set[str] = set()
    replaced_names: set[str] = set()

    for node in graph.node:
        table = weights.get(node.input[0]) if node.op_type == "Gather" else None
        if table is not None and is_quantized_table(table.dims):
            nodes += _build_embedding_nodes(node, table, constants)
            replaced_names |= {table.name, node.input[0]}
            continue
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or not is_quantized_matrix(weight.dims):
            nodes.append(node)
            continue
        source, target = node.input[0], node.output[0]
        if source not in quantized_inputs:  # queries, keys and values share their input
            quantized_inputs.add(source)
            nodes += _build_quantizer_nodes(source)
        matrix_name, scales_name = f"{weight.name}.int", f"{weight.name}.steps"
        if matrix_name not in constants:
            constants[matrix_name], constants[scales_name] = _quantize_matrix(
                numpy_helper.to_array(weight), MAX_QUANTIZED_WEIGHT
            )
        replaced_names |= {weight.name, node.input[1]}
        operands = [f"{source}.int", matrix_name, f"{source}.step", scales_name, "q.zero"]
        nodes.append(
            helper.make_node("MatMulIntegerToFloat", operands, [target], domain="com.microsoft")
        )

    unused_names = replaced_names - {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if unused_names.isdisjoint(node.output)]  # Identity copies
    used_names = {name for node in nodes for name in node.input}
    unused_names = replaced_names - used_names
    initializers = [tensor for tensor in graph.initializer if tensor.name not in unused_names]
    for name, value in constants.items():
        if name in used_names:
            initializers.append(numpy_helper.from_array(np.asarray(value), name))
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, initializers),
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.ir_version,
    )
