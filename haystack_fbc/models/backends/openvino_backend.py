"""Running a network in OpenVINO, converted to int8 once and cached."""

import contextlib
import io
import logging
import os
import tempfile
import threading
import warnings
import zlib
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
from haystack_fbc.support.cache import CACHE_VARIABLE, cache_folder
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.importing import import_without

logger = logging.getLogger(__name__)

# Raise this when a network's code or the conversion changes, so that cached conversions are not reused.
_CONVERSION = 4
_FLOAT_ROWS = 4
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
        self._compiled, self._weights = _compiled(source)
        # Padding shifts the arithmetic a little, and int8 rounding would turn that into another score.
        self.pads = not source.quantize
        self._threads = threading.local()

    def __call__(self, batch: Row) -> np.ndarray:
        if not hasattr(self._threads, "request"):
            self._threads.request = self._compiled.create_infer_request()
        request, count = self._threads.request, max(map(len, batch.values()))
        # OpenVINO compiles kernels whenever the shape changes. So rows go in few shapes of batch.
        size = _FLOAT_ROWS if self.pads and count > 1 else 1
        outputs = []
        for at in range(0, count, size):
            some = {name: _rows(array, at, size) for name, array in batch.items() if len(array) == count}
            outputs.append(request.infer(batch | some)[0])
        return np.concatenate(outputs)[:count]


def _rows(array: np.ndarray, start: int, count: int) -> np.ndarray:
    """Past the end, the last row is repeated."""
    return array.take(range(start, start + count), axis=0, mode="clip")


def _import_without_telemetry(name: str) -> ModuleType:
    """OpenVINO and NNCF report their use from the first import, unless their telemetry package seems absent."""
    return import_without(name, "openvino_telemetry")


def _compiled(source: NetworkSource) -> tuple[Any, np.ndarray | None]:
    """Return the compiled network, and the memory that it reads its weights from, which must outlive it.

    Compiling takes most of a start, so its result is kept too, for each kind of processor.
    """
    openvino = _import_without_telemetry("openvino")
    core = openvino.Core()
    processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    file = _folder(source) / f"{fingerprint(processor, os.environ.get('ONEDNN_MAX_CPU_ISA'))}.compiled"
    if (kept := read_checked(file)) is not None:
        return core.import_model(openvino.Tensor(kept, shared_memory=True), "CPU", _SETTINGS), kept
    model = _converted(source)
    compiled = core.compile_model(model, "CPU", _SETTINGS)
    if lacks_fast_products(compiled):
        use_convolutions(model, openvino.opset13)
        compiled = core.compile_model(model, "CPU", _SETTINGS)
    # A cache that cannot be written, as in a container, only makes the start slower.
    with contextlib.suppress(OSError):
        write_checked(file, compiled.export_model().getvalue())
    return compiled, None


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
    cache = cache_folder()
    if (_folder(source) / _MISMATCH).exists():
        raise MismatchError
    try:
        _folder(source).mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "converting.lock"):
            # Another process may have converted it while this one waited.
            if not (parts := _cached(source)):
                logger.info("Converting a network for OpenVINO. This is done once, and kept in %s.", cache)
                if (model := _faithful(source) if source.checks else _convert(source)) is None:
                    (_folder(source) / _MISMATCH).touch()
                    raise MismatchError
                parts = _serialized(model, cache)
                for name, part in zip(_PARTS, parts, strict=True):
                    write_checked(_folder(source) / name, part)
    except OSError as error:
        raise ModelError(
            f"The cache {cache} cannot be written: {error.strerror}. Name another folder in {CACHE_VARIABLE}."
        ) from error
    return parts


def _serialized(model: Any, cache: Path) -> list[bytes]:
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        _import_without_telemetry("openvino").save_model(model, Path(scratch, _PARTS[0]), compress_to_fp16=False)
        return [Path(scratch, name).read_bytes() for name in _PARTS]


def _faithful(source: NetworkSource) -> Any | None:
    """Return the conversion of a tower, if it gives torch's vectors."""
    assert source.checks
    rows = source.checks()
    batches = [pad([row]) for row in rows] if source.quantize else [pad(rows)]
    wanted = np.concatenate(list(map(TorchBackend(source, "cpu"), batches)))
    try:
        model = _convert(source)
        compiled = _import_without_telemetry("openvino").Core().compile_model(model, "CPU", _SETTINGS)
        found = np.concatenate([compiled(batch)[0] for batch in batches])
    # A user's encoder may have any operation, and the errors of tracing and of OpenVINO share no base class.
    except Exception:
        logger.debug("The conversion failed.", exc_info=True)
        return None
    error, spread = ((found - wanted) ** 2).sum(1).mean(), 2 * wanted.var(0).sum()
    logger.debug("The conversion's error is %.4f, and the vectors' spread %.4f.", error, spread)
    return model if error <= _MOST_ERROR * spread else None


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
    layers = (each.get_rt_info() for each in compiled.get_runtime_model().get_ops())
    return any(each["primitiveType"].astype(str).lower() == "jit_gemm_i8" for each in layers)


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
    """Rounded token vectors, times stored int8 weights with their scales."""
    return (
        node.get_type_name() == "MatMul"
        and node.get_attributes() == {"transpose_a": False, "transpose_b": True}
        and [each.get_partial_shape().rank.get_length() for each in node.input_values()] == [3, 2]
        and [each.get_type_name() for each in _inputs(node)] == ["FakeQuantize", "Multiply"]
    )


def _inputs(node: Any) -> list[Any]:
    return [each.get_node() for each in node.input_values()]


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
