"""Running a network in OpenVINO, converted to int8 once and cached."""

import contextlib
import io
import logging
import os
import tempfile
import threading
import warnings
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from filelock import FileLock

from haystack_fbc.backends.convolutions import lacks_fast_products, use_convolutions
from haystack_fbc.backends.network import NetworkSource
from haystack_fbc.cache import CACHE_VARIABLE, cache_folder
from haystack_fbc.errors import ModelError
from haystack_fbc.hashing import fingerprint
from haystack_fbc.importing import import_without
from haystack_fbc.models.backbone import quiet_transformers
from haystack_fbc.models.inputs import Row

logger = logging.getLogger(__name__)

# Raise this when a network's code or the conversion changes, so that cached conversions are not reused.
_CONVERSION = 1
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}


class OpenVinoBackend:
    # Padding shifts the arithmetic a little, and int8 rounding would turn that into another score.
    pads = False

    def __init__(self, source: NetworkSource) -> None:
        self._compiled = _compiled(_converted(source))
        self._threads = threading.local()

    def __call__(self, batch: Row) -> np.ndarray:
        if not hasattr(self._threads, "request"):
            self._threads.request = self._compiled.create_infer_request()
        return self._threads.request.infer(batch)[0]


def _import_without_telemetry(name: str) -> ModuleType:
    """OpenVINO and NNCF report their use from the first import, unless their telemetry package seems absent."""
    return import_without(name, "openvino_telemetry")


def _compiled(network: Path) -> Any:
    """Compiling takes most of a start, so its result is kept too, for each kind of processor."""
    openvino = _import_without_telemetry("openvino")
    core = openvino.Core()
    processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    file = network.with_name(f"{fingerprint(processor, os.environ.get('ONEDNN_MAX_CPU_ISA'))}.compiled")
    if file.is_file():
        return core.import_model(file.read_bytes(), "CPU", _SETTINGS)
    compiled = core.compile_model(network, "CPU", _SETTINGS)
    if lacks_fast_products(compiled):
        use_convolutions(model := core.read_model(network), openvino.opset13)
        compiled = core.compile_model(model, "CPU", _SETTINGS)
    # A cache that cannot be written, as in a container, only makes the start slower.
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (draft := Path(scratch, "draft")).write_bytes(compiled.export_model().getvalue())
        draft.replace(file)
    return compiled


def _converted(source: NetworkSource) -> Path:
    cache = cache_folder()
    folder = cache / fingerprint(source.identity, source.quantize, version("openvino"), _CONVERSION)
    if not folder.is_dir():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            room = tempfile.TemporaryDirectory(dir=cache)
        except OSError as error:
            raise ModelError(
                f"The cache {cache} cannot be written: {error.strerror}. Name another folder in {CACHE_VARIABLE}."
            ) from error
        with FileLock(cache / "converting.lock"), room as scratch:
            if not folder.is_dir():
                logger.info("Converting a network for OpenVINO. This is done once, and kept in %s.", cache)
                draft = Path(scratch, "draft")
                openvino = _import_without_telemetry("openvino")
                openvino.save_model(_convert(source), draft / "network.xml", compress_to_fp16=False)
                draft.rename(folder)
    return folder / "network.xml"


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
