"""The package's modules, names and signatures only grow."""

import importlib
import inspect
import pkgutil
from abc import ABC
from collections.abc import Iterator
from types import ModuleType

import longwave
import surface

DUNDERS = {"__init__", "__call__", "__iter__", "__next__", "__enter__", "__exit__", "__len__"}

# Callers get these from the package, and never make them.
RESULTS = {"Chat", "ModelInfo", "Passage", "Reply", "Snapshot", "StateInfo", "Stream", "StreamInfo"}


def parameters(name: str, function: object) -> Iterator[str]:
    """One line for each, so that one can be added. A place is listed if a caller can rely on it."""
    yield f"{name}()"
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name != "self":
            stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "")
            by = "keyword" if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else f"place {place}"
            default = "" if one.default is one.empty else f" = {one.default!r}"
            yield f"{name}(), {by}: {stars}{one.name}{default}"


def members(name: str, kind: type) -> Iterator[str]:
    ours = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == "longwave"]
    bases = [base for base in kind.__mro__[1:-1] if base not in ours or base.__module__ == "longwave"]
    dunders = DUNDERS - {"__init__"} if kind.__name__ in RESULTS else DUNDERS
    yield f"class {name}"
    yield from (f"class {name} is a {base.__name__}" for base in bases if base is not ABC)
    if issubclass(kind, tuple):
        yield f"class {name} unpacks as {', '.join(kind._fields)}"
    for base in ours:
        for member in [*vars(base), *inspect.get_annotations(base)]:
            value = getattr(kind, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            if is_method and (member in dunders or not member.startswith("_")):
                yield from parameters(f"{name}.{member}", value)
            elif not member.startswith("_"):
                yield f"{name}.{member}"


def names(module: ModuleType) -> Iterator[str]:
    yield f"module {module.__name__}"
    for short in module.__all__:
        name, value = f"{module.__name__}.{short}", getattr(module, short)
        if inspect.isclass(value):
            yield from members(name, value)
        elif callable(value):
            yield from parameters(name, value)
        else:
            yield f"{name} = {value!r}" if isinstance(value, int | float) else name


def test_the_list_holds() -> None:
    found = [module.name for module in pkgutil.walk_packages(longwave.__path__, "longwave.")]
    public = [importlib.import_module(name) for name in ["longwave", *found] if "._" not in name]
    surface.hold("python", [line for module in public for line in names(module)])
