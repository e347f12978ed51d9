"""Longwave runs pretrained language models on input of any length, in fixed memory."""

from longwave import _native
from longwave._errors import Error, FormatError, NumericError, UnsupportedError

__version__: str = _native.version()

__all__ = [
    "Error",
    "FormatError",
    "NumericError",
    "UnsupportedError",
    "__version__",
]
