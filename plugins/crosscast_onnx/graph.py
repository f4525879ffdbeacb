"""An ONNX graph under construction. Its values know their shapes, so that code for arrays can be traced."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from crosscast_onnx.value import Value

OPSET = 18
IR_VERSION = 8
# The file leaves the batch and time axes open. Shapes are traced with these lengths in their place.
TRACED_BATCH, TRACED_TIME = 3, 997


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._interned: dict[tuple[Any, ...], str] = {}
        self._names = (f"v{number}" for number in count())

    def input(self, name: str, dtype: DTypeLike, axes: Sequence[int | tuple[str, int]], about: str) -> Value:
        """An axis is its length, or else its name in the file and the length to trace with."""
        declared = [axis if isinstance(axis, int) else axis[0] for axis in axes]
        value = Value(self, name, dtype, [axis if isinstance(axis, int) else axis[1] for axis in axes])
        self._inputs.append(helper.make_tensor_value_info(name, value.element_type, declared, about))
        return value

    def constant(self, values: Any, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(values, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._interned:
            name = self._interned[key] = next(self._names)
            self._constants[name] = numpy_helper.from_array(array, name)
        return Value(self, self._interned[key], array.dtype, array.shape)

    def apply(
        self, operator: str, *inputs: Any, shape: Sequence[int] | None = None, **attributes: Any
    ) -> Value:
        """Add one node. An input is a value, an array, or None where the operator lets it be left out.

        `shape` is the result's traced shape, for one that depends on the values of its inputs.
        """
        values = [each if each is None or isinstance(each, Value) else self.constant(each) for each in inputs]
        names = ["" if each is None else each.name for each in values]
        node = helper.make_node(operator, names, [next(self._names)], **attributes)
        types = {
            each.name: helper.make_tensor_type_proto(each.element_type, each.shape)
            for each in values
            if each is not None
        }
        known = {name: self._constants[name] for name in names if name in self._constants}
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(operator, OPSET), node, types, known
        )[node.output[0]].tensor_type
        node.name = node.output[0]  # older onnxruntimes name fused nodes after these, and refuse duplicates
        self._nodes.append(node)
        dtype = helper.tensor_dtype_to_np_dtype(inferred.elem_type)
        shape = [axis.dim_value for axis in inferred.shape.dim] if shape is None else shape
        return Value(self, node.output[0], dtype, shape)

    def positions(self, x: Value, axis: int) -> Value:
        """0, 1, 2 ... for an axis whose length is open."""
        length = self.apply("Gather", self.apply("Shape", x), axis)
        return self.apply("Range", 0, length, 1, shape=[x.shape[axis]])

    def each(self, rows: Value, body: Callable[[Value], Value]) -> Value:
        """`body(row)` for every row number in turn, stacked. The body may use any value made so far."""
        row = Value(self, next(self._names), rows.dtype, ())
        inner, (result,) = self._body([row], lambda: [body(row)])
        node = helper.make_node("Scan", [rows.name], [next(self._names)], body=inner, num_scan_inputs=1)
        self._nodes.append(node)
        return Value(self, node.output[0], result.dtype, (*rows.shape, *result.shape))

    def scan(self, x: Value, axis: int, combine: Callable[[Value, Value], Value]) -> Value:
        """A running result along an axis of any length. `combine(a, a)` must be `a`, as for a maximum."""
        first = self.apply("Gather", x, 0, axis=axis)
        state, item = (Value(self, next(self._names), x.dtype, first.shape) for _ in range(2))
        inner, _ = self._body([state, item], lambda: [combine(state, item)] * 2)
        outputs = [next(self._names), next(self._names)]
        axes: dict[str, Any] = {"scan_input_axes": [axis], "scan_output_axes": [axis]}
        self._nodes.append(
            helper.make_node("Scan", [first.name, x.name], outputs, body=inner, num_scan_inputs=1, **axes)
        )
        return Value(self, outputs[1], x.dtype, x.shape)

    def _body(
        self, inputs: list[Value], trace: Callable[[], list[Value]]
    ) -> tuple[onnx.GraphProto, list[Value]]:
        outer, self._nodes = self._nodes, []
        results = [self.apply("Identity", each) for each in trace()]
        nodes, self._nodes = _needed(self._nodes, {each.name for each in results}), outer
        firsts, lasts = (
            [
                helper.make_tensor_value_info(each.name, each.element_type, [None] * each.ndim)
                for each in values
            ]
            for values in (inputs, results)
        )
        return helper.make_graph(nodes, next(self._names), firsts, lasts), results

    def model(self, results: Mapping[str, tuple[Value, str]]) -> onnx.ModelProto:
        """With these outputs, each beside its description, and without the nodes that they do not need."""
        used, nodes, outputs = set(results), list(self._nodes), []
        for name, (value, about) in results.items():
            nodes.append(helper.make_node("Identity", [value.name], [name]))
            outputs.append(
                helper.make_tensor_value_info(name, value.element_type, ["batch", *value.shape[1:]], about)
            )
        nodes = _needed(nodes, used)
        constants = [tensor for key, tensor in self._constants.items() if key in used]
        return helper.make_model(
            helper.make_graph(nodes, "forecast", self._inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )


def _needed(nodes: list[onnx.NodeProto], wanted: set[str]) -> list[onnx.NodeProto]:
    """The nodes that lead to the `wanted` names, to which it adds every name that they read."""
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1]


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)
