"""TensorFlow, imported quietly and without the Keras that only a native model needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def _without_keras() -> Iterator[None]:
    # TensorFlow loads this module if it can, and all of Keras with it, only to register Keras's optimisers
    # for SavedModel. None in sys.modules is how Python says that it cannot. `tf.keras` still loads on use.
    hidden = [] if "keras" in sys.modules else ["keras.src.optimizers"]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# On some processors only, these kernels are on by default and announce it whatever the log level.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
with _without_keras():
    import tensorflow as tf

__all__ = ["tf"]
