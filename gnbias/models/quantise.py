"""Make a network's 8-bit copy for ONNX Runtime."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

_OPSET = 20
# Without VNNI, x86 adds pairs of products in 16 bits, which weights up to 127 would overflow.
_LARGEST_WEIGHT = 90


class Graph(NamedTuple):
    network: nn.Module  # takes one tensor, and gives several
    examples: Sequence[Tensor]  # they set the range of each convolution's output
    free_axes: Sequence[int]


def quantised(graph: Callable[[], Graph]) -> bytes:
    """For a process of its own, whose warnings it silences: only the libraries' users need them."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        return _write(graph(), Path(folder)).read_bytes()


def _write(graph: Graph, folder: Path) -> Path:
    import onnx
    import onnxruntime

    exported, folded, done = (folder / f"{name}.onnx" for name in ("exported", "folded", "done"))
    torch.onnx.export(
        graph.network.eval(),
        (graph.examples[0].contiguous(),),
        exported,
        input_names=["input"],
        dynamic_shapes=[dict.fromkeys(graph.free_axes, torch.export.Dim.AUTO)],
        opset_version=_OPSET,
        dynamo=True,
        verbose=False,
    )
    # This folds each batch norm into its convolution, and is the same on any processor.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
    model = _with_int8_convolutions(folded, graph.examples)
    _quantise_linear_layers(model)
    onnx.save(model, done)
    return done


def _with_int8_convolutions(path: Path, examples: Sequence[Tensor]) -> Any:
    """A ResNet stays in 8 bits from end to end, with ranges that the examples fix."""
    import onnx
    from onnxruntime import quantization

    model, kinds = onnx.load(path), ["Conv", "Add", "Relu", "MaxPool"]
    maps, names = set(), []
    for node in model.graph.node:
        if node.op_type == "Conv" or (node.op_type in kinds and node.input[0] in maps):
            maps.add(node.output[0])
            names.append(node.name)
    if not names:
        return model
    feeds = ({"input": each.contiguous().numpy()} for each in examples)

    class Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    quantization.quantize_static(
        path,
        out := path.with_stem("convolutions"),
        Examples(),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=kinds,
        nodes_to_quantize=names,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return onnx.load(out)


def _quantise_linear_layers(model: Any) -> None:
    """Each token gets a scale of its own.

    ONNX Runtime's quantiser gives all tokens one scale. A few of a ViT's tokens dwarf the rest,
    so that more than doubles the error in SigLIP's features.
    """
    from onnx import helper, numpy_helper

    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    nodes, scaled = [], set()
    constants = {"last_axis": np.array([-1]), "tiny": np.array(1e-12, np.float32)}
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        x, y, weight = node.input[0], node.output[0], numpy_helper.to_array(weights[node.input[1]])
        if x not in scaled:
            scaled.add(x)
            nodes += [
                helper.make_node("Abs", [x], [f"{x}/abs"]),
                helper.make_node("ReduceMax", [f"{x}/abs", "last_axis"], [f"{x}/max"]),
                helper.make_node("Add", [f"{x}/max", "tiny"], [f"{x}/scale"]),
                helper.make_node("Div", [x, f"{x}/scale"], [f"{x}/unit"]),
            ]
        step = np.abs(weight).max(0) / _LARGEST_WEIGHT + constants["tiny"]
        constants |= {f"{y}/weight": np.round(weight / step).astype(np.int8), f"{y}/step": step}
        inputs = [f"{x}/unit", f"{y}/weight", f"{y}/step"]
        nodes += [
            helper.make_node("DynamicQuantizeMatMul", inputs, [f"{y}/raw"], domain="com.microsoft"),
            helper.make_node("Mul", [f"{y}/raw", f"{x}/scale"], [y]),
        ]
    used = {name for node in nodes for name in node.input}
    kept = [each for each in graph.initializer if each.name in used]
    kept += [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    if all(each.domain != "com.microsoft" for each in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
