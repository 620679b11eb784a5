"""Rewriting a quantized network's linear layers as 1x1 convolutions, which do the same sums.

On an AMD EPYC without VNNI, OpenVINO multiplies int8 matrices no faster than floats, and convolves them twice as fast.
"""

from typing import Any

import numpy as np

_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def lacks_fast_products(compiled: Any) -> bool:
    """Whether OpenVINO chose its general kernel for a compiled network's int8 products."""
    # Kernels are chosen once a shape is known.
    compiled([np.ones((1, 16), np.int64) for _ in compiled.inputs])
    layers = (each.get_rt_info() for each in compiled.get_runtime_model().get_ops())
    return any(each["primitiveType"].astype(str).lower() == "jit_gemm_i8" for each in layers)


def use_convolutions(model: Any, ops: Any) -> None:
    """:param ops: OpenVINO's module of operations."""
    for product in filter(_is_linear_layer, model.get_ordered_ops()):
        rounding, scaling = _inputs(product)
        raw, *ranges = rounding.input_values()
        whole, scales = _inputs(scaling)
        weights = _inputs(whole)[0].data
        kernel = ops.convert(ops.constant(weights[..., None, None]), np.float32)
        kernel = ops.multiply(kernel, ops.constant(scales.data.reshape(-1, 1, 1, 1)))
        # The convolution keeps channels last in memory, so the transposes move nothing.
        image = ops.transpose(ops.unsqueeze(raw, 1), _TO_CHANNELS_FIRST)
        image = ops.fake_quantize(image, *ranges, rounding.get_attributes()["levels"])
        image, last = ops.convolution(image, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), product
        # What follows directly is fused into the convolution, if it comes before the way back.
        while len(readers := last.output(0).get_target_inputs()) == 1:
            following = next(iter(readers)).get_node()
            kind, other = following.get_type_name(), _inputs(following)[-1]
            if kind == "Gelu":
                image = ops.gelu(image, following.get_attributes()["approximation_mode"])
            elif kind in ("Add", "Multiply") and other.get_type_name() == "Constant":
                by_channel = ops.constant(other.data.reshape(1, -1, 1, 1))
                image = (ops.add if kind == "Add" else ops.multiply)(image, by_channel)
            else:
                break
            last = following
        last.output(0).replace(ops.squeeze(ops.transpose(image, _TO_CHANNELS_LAST), 1).output(0))


def _is_linear_layer(node: Any) -> bool:
    """Rounded token vectors, times stored int8 weights with their scales."""
    return (
        node.get_type_name() == "MatMul"
        and node.get_attributes() == {"transpose_a": False, "transpose_b": True}
        and [each.get_partial_shape().rank.get_length() for each in node.input_values()] == [3, 2]
        and [each.get_type_name() for each in _inputs(node)] == ["FakeQuantize", "Multiply"]
    )


def _inputs(node: Any) -> list[Any]:
    return [each.get_node() for each in node.input_values()]
