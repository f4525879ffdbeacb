"""An ONNX graph under construction. Its values know their shapes, so that code for arrays can be traced."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from crosscast_onnx.value import Value

OPSET = 18
IR_VERSION = 8
# The file leaves the batch axis open. Shapes are traced with this length in its place.
TRACED_BATCH = 3


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._interned: dict[tuple[Any, ...], Value] = {}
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
            name = next(self._names)
            self._constants[name] = numpy_helper.from_array(array, name)
            self._interned[key] = Value(self, name, array.dtype, array.shape)
        return self._interned[key]

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add one node. An input is a value, an array, or None where the operator lets it be left out."""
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
        self._nodes.append(node)
        dtype = helper.tensor_dtype_to_np_dtype(inferred.elem_type)
        return Value(self, node.output[0], dtype, [axis.dim_value for axis in inferred.shape.dim])

    def positions(self, x: Value, axis: int) -> Value:
        """0, 1, 2 ... for an axis whose length is open."""
        length = self.apply("Gather", self.apply("Shape", x), axis)
        return Value(self, self.apply("Range", 0, length, 1).name, np.int64, [x.shape[axis]])

    def each(self, rows: Value, body: Callable[[Value], Value]) -> Value:
        """`body(row)` for every row number in turn, stacked. The body may use any value made so far."""
        outer, self._nodes = self._nodes, []
        row = Value(self, next(self._names), rows.dtype, ())
        result = body(row)
        first, last = (
            helper.make_tensor_value_info(each.name, each.element_type, each.shape) for each in (row, result)
        )
        inner = helper.make_graph(_needed(self._nodes, {result.name}), "one_row", [first], [last])
        node = helper.make_node("Scan", [rows.name], [next(self._names)], body=inner, num_scan_inputs=1)
        self._nodes = [*outer, node]
        return Value(self, node.output[0], result.dtype, (*rows.shape, *result.shape))

    def model(self, result: Value, name: str, about: str) -> onnx.ModelProto:
        """With `result` as its one output, and without whatever that does not depend on."""
        used = {name}
        nodes = _needed([*self._nodes, helper.make_node("Identity", [result.name], [name])], used)
        output = helper.make_tensor_value_info(name, result.element_type, ["batch", *result.shape[1:]], about)
        inputs = [each for each in self._inputs if each.name in used]
        constants = [tensor for key, tensor in self._constants.items() if key in used]
        return helper.make_model(
            helper.make_graph(nodes, name, inputs, [output], constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )


def _needed(nodes: list[onnx.NodeProto], wanted: set[str]) -> list[onnx.NodeProto]:
    """The nodes that lead to the `wanted` names, to which it adds every name that they read."""
    kept = []
    for node in reversed(nodes):
        if node.output[0] in wanted:
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1]


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)
