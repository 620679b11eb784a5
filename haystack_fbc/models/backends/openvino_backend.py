"""Running a network in OpenVINO, converted to int8 once and cached."""

import contextlib
import io
import logging
import os
import tempfile
import threading
import warnings
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from filelock import FileLock

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import quiet_transformers
from haystack_fbc.models.backends.runner import MismatchError, NetworkSource, TorchBackend
from haystack_fbc.models.inputs import Row, pad
from haystack_fbc.support.caching import CACHE_VARIABLE, cache_folder, fingerprint
from haystack_fbc.support.importing import import_without

logger = logging.getLogger(__name__)

# Raise this when a network's code or the conversion changes, so that cached conversions are not reused.
_CONVERSION = 4
_FLOAT_ROWS = 4
_WORTH_STREAMS = 8
_CHECKSUM_BYTES = 4
_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_PARTS, _MISMATCH = ("network.xml", "network.bin"), "mismatch"
# How far a conversion may move a vector, as a share of the distance between two texts' vectors.
_MOST_ERROR = 0.05
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
# By default it keeps kernels for each length of text that it has met, and so grows for hours. With none kept, every
# layer compiles its own, which doubles the time.
_SETTINGS |= {"CPU_RUNTIME_CACHE_CAPACITY": "64"}


class OpenVinoBackend:
    def __init__(self, source: NetworkSource) -> None:
        self._source = source
        self._any_shape = _Compiled(source)
        # Padding shifts the arithmetic a little, and int8 rounding would turn that into another score.
        self.pads = not source.quantize

    def __call__(self, batch: Row) -> np.ndarray:
        count = max(map(len, batch.values()))
        # OpenVINO compiles kernels whenever the shape changes. So rows go in few shapes of batch.
        size = _FLOAT_ROWS if self.pads and count > 1 else 1
        parts = [
            batch | {name: _rows(array, at, size) for name, array in batch.items() if len(array) == count}
            for at in range(0, count, size)
        ]
        if self.pads or any(array.shape[1] != self._source.full_length for array in batch.values()):
            outputs = self._any_shape.in_turn(parts)
        elif count < _WORTH_STREAMS:
            outputs = self._full_length.in_turn(parts)
        else:
            outputs = self._full_length_streams.at_once(parts)
        return np.concatenate(outputs)[:count]

    @cached_property
    def _full_length(self) -> "_Compiled":
        """The network compiled for one fixed shape, in which OpenVINO fuses more operations."""
        return _Compiled(self._source, self._source.full_length)

    @cached_property
    def _full_length_streams(self) -> "_Compiled":
        """The same with a stream for each core, so that no core spins while it waits for another."""
        return _Compiled(self._source, self._source.full_length, hint="THROUGHPUT")


class _Compiled:
    """A compiled network. Compiling takes most of a start, so its result is cached, for each kind of processor."""

    def __init__(self, source: NetworkSource, length: int | None = None, hint: str = "LATENCY") -> None:
        """:param length: Compile it for a single row of this length."""
        openvino = _import_without_telemetry("openvino")
        core, settings = openvino.Core(), _SETTINGS | {"PERFORMANCE_HINT": hint}
        self._threads = threading.local()
        processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        name = fingerprint(processor, os.environ.get("ONEDNN_MAX_CPU_ISA")) + (f"-{length}" if length else "")
        file = _folder(source) / f"{name}.compiled"
        # An imported network reads its weights from this memory, which must outlive it.
        self._cached = read_checked(file)
        if self._cached is not None:
            self._model = core.import_model(openvino.Tensor(self._cached, shared_memory=True), "CPU", settings)
            return
        model = _converted(source)
        if source.quantize and lacks_fast_products(core.compile_model(model, "CPU", _SETTINGS)):
            use_convolutions(model, openvino.opset13)
        if length:
            model.reshape({port: [1, length] for port in model.inputs})
        self._model = core.compile_model(model, "CPU", settings)
        # A cache that cannot be written, as in a container, only makes the start slower.
        with contextlib.suppress(OSError):
            write_checked(file, self._model.export_model().getvalue())

    def in_turn(self, batches: Sequence[Row]) -> list[np.ndarray]:
        if not hasattr(self._threads, "request"):
            self._threads.request = self._model.create_infer_request()
        return [self._threads.request.infer(batch)[0] for batch in batches]

    def at_once(self, batches: Sequence[Row]) -> list[np.ndarray]:
        requests = [self._model.create_infer_request() for _ in batches]
        for request, batch in zip(requests, batches, strict=True):
            request.start_async(batch)
        for request in requests:
            request.wait()
        return [request.get_output_tensor().data.copy() for request in requests]


def _rows(array: np.ndarray, start: int, count: int) -> np.ndarray:
    """Return ``count`` rows. Past the end, the last row is repeated."""
    return array.take(range(start, start + count), axis=0, mode="clip")


@cache
def _import_without_telemetry(name: str) -> ModuleType:
    """Import OpenVINO or NNCF with their telemetry package hidden, so that they report nothing."""
    return import_without(name, "openvino_telemetry")


def _folder(source: NetworkSource) -> Path:
    return cache_folder() / fingerprint(source.identity, source.quantize, version("openvino"), _CONVERSION)


def _converted(source: NetworkSource) -> Any:
    """Return the network as an OpenVINO model. It is converted again if the cache's copy is damaged."""
    xml, weights = _cached(source) or _convert_into_cache(source)
    return _import_without_telemetry("openvino").Core().read_model(xml, weights)


def _cached(source: NetworkSource) -> list[bytes] | None:
    parts = [part.tobytes() for name in _PARTS if (part := read_checked(_folder(source) / name)) is not None]
    return parts if len(parts) == len(_PARTS) else None


def _convert_into_cache(source: NetworkSource) -> list[bytes]:
    root = cache_folder()
    if (_folder(source) / _MISMATCH).exists():
        raise MismatchError
    try:
        _folder(source).mkdir(parents=True, exist_ok=True)
        with FileLock(root / "converting.lock"):
            # Another process may have converted it while this one waited.
            if not (parts := _cached(source)):
                logger.info("Converting a network for OpenVINO. This is done once, and kept in %s.", root)
                if (model := _faithful(source) if source.checks else _convert(source)) is None:
                    (_folder(source) / _MISMATCH).touch()
                    raise MismatchError
                parts = _serialized(model, root)
                for name, part in zip(_PARTS, parts, strict=True):
                    write_checked(_folder(source) / name, part)
    except OSError as error:
        raise ModelError(
            f"The cache {root} cannot be written: {error.strerror}. Name another folder in {CACHE_VARIABLE}."
        ) from error
    return parts


def _serialized(model: Any, root: Path) -> list[bytes]:
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        _import_without_telemetry("openvino").save_model(model, Path(scratch, _PARTS[0]), compress_to_fp16=False)
        return [Path(scratch, name).read_bytes() for name in _PARTS]


def _faithful(source: NetworkSource) -> Any | None:
    """Return the conversion of a tower, if it gives torch's vectors."""
    assert source.checks
    rows = source.checks()
    batches = [pad([row]) for row in rows] if source.quantize else [pad(rows)]
    expected = _text_vectors(map(TorchBackend(source, "cpu"), batches))
    try:
        model = _convert(source)
        compiled = _import_without_telemetry("openvino").Core().compile_model(model, "CPU", _SETTINGS)
        actual = _text_vectors(compiled(batch)[0] for batch in batches)
    # A user's encoder may have any operation, and the errors of tracing and of OpenVINO share no base class.
    except Exception:
        logger.debug("The conversion failed.", exc_info=True)
        return None
    error, spread = ((actual - expected) ** 2).sum(1).mean(), 2 * expected.var(0).sum()
    logger.debug("The conversion's error is %.4f, and the vectors' spread %.4f.", error, spread)
    return model if error <= _MOST_ERROR * spread else None


def _text_vectors(outputs: Iterable[np.ndarray]) -> np.ndarray:
    """Join a tower's outputs, less any token states."""
    return np.concatenate([output if output.ndim == 2 else output[:, 0] for output in outputs])


def _convert(source: NetworkSource) -> Any:
    import torch

    openvino = _import_without_telemetry("openvino")
    samples = source.samples()
    example = {name: torch.from_numpy(array) for name, array in samples[0].items()}
    with warnings.catch_warnings(action="ignore"), quiet_transformers(), torch.no_grad():
        model = openvino.convert_model(
            source.build(), example_input=example, input=[(name, [-1, -1]) for name in example]
        )
    if not source.quantize:
        return model
    nncf = _import_without_telemetry("nncf")
    # NNCF's own set_log_level would also silence any handler that the host program shares with it.
    logging.getLogger("nncf").setLevel(logging.ERROR)
    # NNCF draws its progress on standard output, where the command's results go.
    with contextlib.redirect_stdout(io.StringIO()):
        return nncf.quantize(
            model, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples)
        )


def lacks_fast_products(compiled: Any) -> bool:
    """Whether OpenVINO chose its general kernel for a compiled network's int8 products."""
    # Kernels are chosen once a shape is known.
    compiled([np.ones((1, 16), np.int64) for _ in compiled.inputs])
    layers = (layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops())
    return any(layer["primitiveType"].astype(str).lower() == "jit_gemm_i8" for layer in layers)


def use_convolutions(model: Any, ops: Any) -> None:
    """Rewrite a quantized network's linear layers as 1x1 convolutions, which do the same sums.

    On an AMD EPYC without VNNI, OpenVINO multiplies int8 matrices no faster than floats, and convolves them twice as
    fast.

    :param ops: OpenVINO's module of operations.
    """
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
    """Whether a node multiplies rounded token vectors by stored int8 weights with their scales."""
    return (
        node.get_type_name() == "MatMul"
        and node.get_attributes() == {"transpose_a": False, "transpose_b": True}
        and [source.get_partial_shape().rank.get_length() for source in node.input_values()] == [3, 2]
        and [source.get_type_name() for source in _inputs(node)] == ["FakeQuantize", "Multiply"]
    )


def _inputs(node: Any) -> list[Any]:
    return [value.get_node() for value in node.input_values()]


def read_checked(file: Path) -> np.ndarray | None:
    """Return the file's bytes, or ``None`` if it is absent or damaged. Mapping them is quicker than a copy."""
    try:
        mapped = np.memmap(file, np.uint8, "c")
    except (OSError, ValueError):
        return None
    content = mapped[:-_CHECKSUM_BYTES]
    return content if _checksum(content.data) == mapped[-_CHECKSUM_BYTES:].tobytes() else None


def write_checked(file: Path, content: bytes) -> None:
    """Write a cache file atomically. It ends in a checksum, since OpenVINO may load a damaged one, or crash on it."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (draft := Path(scratch, "draft")).write_bytes(content + _checksum(content))
        draft.replace(file)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
