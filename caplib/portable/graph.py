"""Writing an ONNX graph one operator at a time. Its weights go straight to a file, so they take no memory."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from caplib.util.arrays import Floats

Value = str  # the name of a tensor in a graph
Layer = tuple[Floats, Floats | None]  # a kernel and a bias

MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators
_OPSETS = {"": 23, MICROSOFT: 1}
_TINY = 1e-12
_SMALL = 1024  # bytes. Smaller arrays stay in the graph, where ONNX Runtime looks for shapes and indices
_PAGE = 4096  # an array that starts on a page is mapped into memory, and not copied
_SIGNS = np.array([[1, 1], [1, -1]], "float32")
_ROTATION = np.kron(np.kron(_SIGNS, _SIGNS), np.kron(np.kron(_SIGNS, _SIGNS), _SIGNS)) / 32**0.5  # Hadamard's, 32 by 32


def stored(file: Path, name: str, array: Any) -> onnx.TensorProto:
    """Add an array to the file that holds a graph's weights, and give the graph's reference to it."""
    if array.nbytes < _SMALL:
        return numpy_helper.from_array(array, name)
    with file.open("ab") as data:
        data.write(bytes(-data.tell() % _PAGE))
        place = {"location": file.name, "offset": data.tell(), "length": array.nbytes}
        data.write(np.ascontiguousarray(array).data)
    return onnx.TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
        external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
    )


class Graph:
    """While it is `quantised`, the dense layers that are added multiply 8-bit integers."""

    def __init__(self, file: Path, quantised: bool) -> None:
        self.file, self.quantised = file, quantised
        self._data = file.with_suffix(".data")
        self._data.unlink(missing_ok=True)
        self._graph = onnx.GraphProto(name=file.stem)
        self._constants: dict[Value, onnx.TensorProto] = {}

    def input(self, name: str, dtype: str, shape: list[Any]) -> Value:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add an operator with one output. An input is a value, "" for one that is left out, or a constant."""
        return self.several(operator, 1, *inputs, **attributes)[0]

    def several(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[Value]:
        names = [each if isinstance(each, Value) else self.constant(each) for each in inputs]
        outputs = [f"{operator}_{len(self._graph.node)}_{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def constant(self, values: Any) -> Value:
        """Equal arrays are stored once."""
        array = np.asarray(values, order="C")
        if array.dtype == np.float64:
            array = array.astype("float32")
        name = f"{array.dtype}{array.shape}_{hashlib.sha256(array.data).hexdigest()[:16]}"
        if name not in self._constants:
            self._constants[name] = stored(self._data, name, array)
            self._graph.initializer.append(self._constants[name])
        return name

    def _unshared(self, values: Any) -> Value:
        """A constant under a name that nothing else uses.

        Where sums overflow, ONNX Runtime rewrites each 8-bit kernel, and fails on one that two products share.
        """
        alias = self._graph.initializer.add()
        alias.CopyFrom(self._constants[self.constant(values)])
        alias.name += f"_{len(self._graph.node)}"
        return alias.name

    def dense(self, vectors: Value, kernel: Floats, bias: Floats | None = None) -> Value:
        """Vectors (B, T, inputs) times a kernel (inputs, outputs)."""
        return self.dense_layers(vectors, (kernel, bias))[0]

    def dense_layers(self, vectors: Value, *layers: Layer) -> list[Value]:
        """Several layers on the same vectors."""
        kernels = [kernel for kernel, _ in layers]
        if self.quantised:
            products = self._in_eight_bits(vectors, kernels)
        else:
            products = [self("MatMul", vectors, kernel) for kernel in kernels]
        return [self._biased(product, bias) for product, (_, bias) in zip(products, layers, strict=True)]

    def _in_eight_bits(self, vectors: Value, kernels: list[Floats]) -> list[Value]:
        """Each vector and each column of a kernel has a scale of its own, so no photo affects another's caption.

        A few of a transformer's values are far larger than the rest, which would then round to nothing. So the vectors
        and the kernels are both rotated first, as in QuaRot (Ashkboos et al., 2024). That evens out the values, and
        leaves their products as they are.
        """
        rotated = self("MatMul", self("Reshape", vectors, [0, -1, len(_ROTATION)]), _ROTATION)
        rotated = self("Reshape", rotated, [0, -1, len(kernels[0])])
        largest, zero = self("Max", self("ReduceMax", self("Abs", rotated), [-1]), _TINY), np.uint8(128)  # (B, T, 1)
        integers = self("QuantizeLinear", self("Div", rotated, largest), 1 / 127, zero)

        products = []
        for kernel in kernels:
            kernel = (_ROTATION @ kernel.reshape(-1, len(_ROTATION), kernel.shape[1])).reshape(kernel.shape)
            scales = np.maximum(np.abs(kernel).max(axis=0), _TINY) / 127
            inputs = integers, self._unshared(np.rint(kernel / scales).astype("int8")), largest, scales / 127, zero
            products.append(self("MatMulIntegerToFloat", *inputs, domain=MICROSOFT))
        return products

    def _biased(self, products: Value, bias: Floats | None) -> Value:
        return products if bias is None else self("Add", products, bias)

    def save(self, *outputs: Value) -> None:
        self._graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        self.file.write_bytes(helper.make_model(self._graph, opset_imports=opsets, ir_version=11).SerializeToString())


def write_overflow_test(file: Path) -> None:
    """A graph that adds up 64 ones, as products of the largest integers, unless those overflow."""
    graph, scale, zero = Graph(file, quantised=True), 1 / 127, np.uint8(128)
    ones = graph("QuantizeLinear", graph.input("ones", "float32", [1, 1, 64]), scale, zero)
    kernel = np.full((64, 8), 127, "int8")
    graph.save(graph("MatMulIntegerToFloat", ones, kernel, scale, scale, zero, domain=MICROSOFT))
