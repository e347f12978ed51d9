"""The C library: finding it, declaring its functions, and turning its failures into exceptions.

ctypes releases the GIL for the length of each call.
"""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from longwave._errors import DeviceError, Error, FormatError, NumericError, UnsupportedError

_FILE = "liblongwave_python.so"

_SYSTEM_PACKAGES = """\
This build of Longwave uses the system's libraries. The wheel of `make wheel` carries its own.
Install that, or run one of:
    apt-get install libjansson-dev libpcre2-dev libutf8proc-dev libstemmer-dev libyajl-dev libxxhash-dev \\
        libcurl4-openssl-dev libarchive-dev libxml2-dev libgit2-dev poppler-utils
    dnf install jansson pcre2 utf8proc libstemmer yajl xxhash-libs libcurl openssl-libs libarchive libxml2 \\
        libgit2 poppler-utils
    pacman -S jansson pcre2 libutf8proc libstemmer yajl xxhash curl openssl libarchive libxml2 \\
        libgit2 poppler"""

# By lw_status.
_EXCEPTIONS: dict[int, type[Exception]] = {
    1: ValueError,
    2: OSError,
    3: FormatError,
    4: UnsupportedError,
    5: MemoryError,
    6: NumericError,
    8: DeviceError,
}


def _load() -> ctypes.CDLL:
    # An editable install spreads the package over two folders, and a checkout has the library in build/.
    folders = [*map(Path, sys.modules["longwave"].__path__), Path(__file__).parents[2] / "build" / "python"]
    path = next((folder / _FILE for folder in folders if (folder / _FILE).is_file()), None)
    if path is None:
        raise ImportError(
            f"{_FILE} is not built: run `pip install .`, or `make` to use the checkout in place"
        )
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(f"{error}\n{_SYSTEM_PACKAGES}", path=str(path)) from None


_library = _load()


def function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A function of the library, given the ctypes of its result and arguments."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, _library))


_last_error = function("lw_last_error", ctypes.c_char_p)
_reraise = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.py_object, ctypes.py_object)(
    ("lw_python_reraise", _library)
)


def checked(name: str, *arguments: Any) -> Callable[..., None]:
    """A function of the library that returns an lw_status, as one that raises.

    What a signal handler or an observer's listener raised during the call goes before the status.
    """
    unchecked: Any = function(name, ctypes.c_int, *arguments)
    unchecked.errcheck = _reraise

    def call(*values: Any) -> None:
        if (status := unchecked(*values)) != 0:
            raise _EXCEPTIONS.get(status, Error)(_last_error().decode(errors="replace"))

    return call


def version() -> str:
    return str(function("lw_version", ctypes.c_char_p)().decode())
