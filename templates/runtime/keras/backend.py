"""`ops`: the operations and the custom derivatives of the framework that Keras runs on.

`keras.ops` would not do. It computes float64 in float32, and its custom gradient has no forward
mode on JAX.
"""

from importlib import import_module
from typing import Any

import keras

_NAME = keras.backend.backend()
if _NAME not in ("jax", "tensorflow", "torch"):
    raise ImportError(f"these layers need Keras on jax, tensorflow or torch, and not on {_NAME}")

ops: Any = import_module(f".on_{_NAME}", __package__)
