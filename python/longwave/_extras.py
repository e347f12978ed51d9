"""Importing the packages that only some of Longwave needs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needed(*extras: str) -> Iterator[None]:
    """Says how to install one of these packages if it is missing. Each has an extra of its name."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in extras:
            raise
        advice = f"this part of Longwave needs {error.name}: pip install 'longwave[{','.join(extras)}]'"
        raise ModuleNotFoundError(advice, name=error.name) from None
