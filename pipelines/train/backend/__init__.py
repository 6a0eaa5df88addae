"""Starting Keras quietly, and the few things that differ between its backends."""

import contextlib
import functools
import io
import os
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines.parallel import core_count
from pipelines.terminal import silenced

if TYPE_CHECKING:
    import keras


@functools.cache
def start() -> str:
    """Import Keras without its backend's start-up noise, and describe the device that will train."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with silenced():
        import keras

        if on_tensorflow():
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            gpus = tf.config.list_physical_devices("GPU")
            gpu = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "") if gpus else None
        else:
            import torch

            gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    device = f"CPU (cores: {core_count()})" if gpu is None else f"GPU ({gpu})"
    return f"{device}, Keras {keras.__version__} on {keras.backend.backend()}"


def on_tensorflow() -> bool:
    import keras

    return bool(keras.backend.backend() == "tensorflow")


def export(model: "keras.Model") -> bytes:
    """A LiteRT file with built-in operators only, and with batch, height and width left free."""
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "network.tflite")
        with silenced(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            model.export(draft, format="litert", target_spec={"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS]})
        return draft.read_bytes()
