"""Owning what C allocates."""

import abc
import ctypes
import os
import weakref
from collections.abc import Callable
from typing import NoReturn, TypeVar

_Self = TypeVar("_Self", bound="Closing")


def _release(free: Callable[..., None], pointer: ctypes.c_void_p, process: int, _needs: object) -> None:
    if os.getpid() == process:
        free(pointer)


class Handle:
    """A C object, which is freed when the last reference to this goes, and before whatever it `needs`.

    So a call that holds a reference is safe whatever other threads close, in whatever order.
    """

    def __init__(self, name: str, free: Callable[..., None], needs: object = None) -> None:
        self._name = name
        self._process = os.getpid()
        # Lets ctypes take the handle itself, which the call then keeps alive. It is no property, since ctypes
        # would turn Ctrl-C in one into an ArgumentError.
        self._as_parameter_ = ctypes.c_void_p()
        self._finalizer = weakref.finalize(self, _release, free, self._as_parameter_, self._process, needs)
        # At exit, daemon threads may still be in the library. The system takes back its memory and files.
        self._finalizer.atexit = False

    @property
    def out(self) -> object:
        """Where the call that makes the object stores it."""
        return ctypes.byref(self._as_parameter_)

    def check(self) -> None:
        # A child has none of the model's threads, and would write to its parent's tape.
        if os.getpid() != self._process:
            raise RuntimeError(f"this {self._name} was made before a fork: load the model in this process")
        if not self._finalizer.alive:  # a __del__ can reach what the garbage collector has finalised
            raise ValueError(f"the {self._name} is closed")


def require(name: str, handle: Handle | None) -> Handle:
    if handle is None:
        raise ValueError(f"the {name} is closed")
    handle.check()
    return handle


class Closing(abc.ABC):
    """The owner of a handle: a context manager, which can be neither copied nor pickled."""

    @abc.abstractmethod
    def close(self) -> None: ...

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or pickled; a stream has snapshot() and save()"
        )
