"""Running a function on each device's part of its arrays, in all three of JAX's ways to shard.

Inside shard_map, the arrays are already local. With explicit axes, their types say how they are split. With
automatic axes, the compiler says so through custom_partitioning.
"""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import custom_partitioning as partitioning
from jax.sharding import AxisType, NamedSharding, PartitionSpec

if hasattr(jax.sharding, "reshard"):
    _reshard: Any = jax.sharding.reshard
else:  # JAX 0.6
    from jax.experimental.shard import reshard as _reshard  # type: ignore[import-not-found, no-redef]

Arrays = dict[str, jax.Array]
Shapes = Mapping[str, tuple[tuple[int, ...], int]]  # by name: the leading sizes, and the number of other axes
Split = list[tuple[str, ...]]  # for each leading axis, the axes of the mesh that share it out


@dataclass(frozen=True)
class Layout:
    """The first input has every leading axis. Its size there may be a multiple of another's, as in heads."""

    inputs: Shapes
    outputs: Shapes

    @property
    def first(self) -> str:
        return next(iter(self.inputs))

    @property
    def sizes(self) -> list[int]:
        """The least size of each leading axis."""
        shapes = [leading for leading, _ in self.inputs.values()]
        return [min(shape[axis] for shape in shapes if axis < len(shape)) for axis in range(len(shapes[0]))]

    def split_like(self, sharding: Any) -> Split:
        """As the first input is sharded, where that suits all the others."""
        split = []
        for size, entry in zip(self.sizes, [*sharding.spec, *[None] * len(self.sizes)], strict=False):
            names = (entry,) if isinstance(entry, str) else tuple(entry or ())
            split.append(names if size % math.prod(sharding.mesh.shape[name] for name in names) == 0 else ())
        return split


def _specs(shapes: Shapes, split: Split) -> dict[str, PartitionSpec]:
    return {
        name: PartitionSpec(*[names or None for names in split[: len(leading)]], *[None] * inner)
        for name, (leading, inner) in shapes.items()
    }


def _shardings(mesh: Any, shapes: Shapes, split: Split) -> dict[str, NamedSharding]:
    return {name: NamedSharding(mesh, spec) for name, spec in _specs(shapes, split).items()}


def _summed(function: Callable[[Arrays], Arrays], layout: Layout, split: Split) -> Callable[[Arrays], Arrays]:
    """The function on one device, with each result added up over the leading axes that it lacks."""

    def total(name: str, part: jax.Array) -> jax.Array:
        names = sum(split[len(layout.outputs[name][0]) :], ())
        return jax.lax.psum(part, names) if names else part

    return lambda arrays: {name: total(name, part) for name, part in function(arrays).items()}


def _explicit_mesh(arrays: Arrays) -> Any:
    meshes = (jax.typeof(array).sharding.mesh for array in arrays.values())
    return next((mesh for mesh in meshes if AxisType.Explicit in mesh.axis_types), None)


def _is_manual() -> bool:
    return AxisType.Manual in jax.sharding.get_abstract_mesh().axis_types


def _varying(arrays: Arrays, like: Arrays) -> Arrays:
    """In shard_map, types say which arrays vary between devices. Adding a zero that varies spreads that."""
    if not _is_manual():
        return arrays
    zero = functools.reduce(jnp.add, [array[None][:0].any() for array in like.values()])
    return {name: array + zero for name, array in arrays.items()}


def align(arrays: Arrays, layout: Layout) -> Arrays:
    """Gives the arrays the types that run() needs, by steps that JAX can transpose for their gradients."""
    arrays = _varying(arrays, arrays)
    mesh = _explicit_mesh(arrays)
    if mesh is not None:
        split = layout.split_like(jax.typeof(arrays[layout.first]).sharding)
        arrays = _reshard(arrays, _shardings(mesh, layout.inputs, split))
    return arrays


def run(function: Callable[[Arrays], Arrays], arrays: Arrays, layout: Layout) -> Arrays:
    if _is_manual():
        # custom_partitioning fails in a shard_map, so any automatic axes that it leaves are gathered.
        mesh = jax.sharding.get_abstract_mesh()
        kinds = zip(mesh.axis_names, mesh.axis_types, strict=True)
        left = {name for name, kind in kinds if kind != AxisType.Manual}
        results = _run_by_types(function, arrays, layout, axis_names=left) if left else function(arrays)
        return _varying(results, arrays)
    mesh = _explicit_mesh(arrays)
    if mesh is not None:
        return _run_by_types(function, arrays, layout, mesh=mesh)
    return _run_automatic(function, arrays, layout)


def _run_by_types(
    function: Callable[[Arrays], Arrays], arrays: Arrays, layout: Layout, **axes: Any
) -> Arrays:
    split = layout.split_like(jax.typeof(arrays[layout.first]).sharding)
    results: Arrays = jax.shard_map(
        _summed(function, layout, split),
        in_specs=(_specs(layout.inputs, split),),
        out_specs=_specs(layout.outputs, split),
        check_vma=False,
        **axes,
    )(arrays)
    return results


def _rule(layout: Layout) -> Any:
    """Tells the compiler which axes go together. Arrays come in the order of their names, as in any dict.

    Heads and KV heads count as unrelated, or it could split an axis of the mesh, which JAX cannot describe.
    """

    def mapping(name: str, leading: tuple[int, ...], inner: int) -> Any:
        shared = [f"axis{axis}_of_{size}" for axis, size in enumerate(leading)]
        return partitioning.ArrayMapping(*shared, *[f"{name}{axis}" for axis in range(inner)])

    inputs, outputs = (
        tuple(mapping(name, *shapes[name]) for name in sorted(shapes))
        for shapes in (layout.inputs, layout.outputs)
    )
    return partitioning.SdyShardingRule(inputs, outputs)


def _run_automatic(function: Callable[[Arrays], Arrays], arrays: Arrays, layout: Layout) -> Arrays:
    def infer(mesh: Any, operands: Any, _results: Any) -> dict[str, NamedSharding]:
        return _shardings(mesh, layout.outputs, layout.split_like(operands[0][layout.first].sharding))

    def partition(mesh: Any, operands: Any, results: Any) -> tuple[Any, ...]:
        split = layout.split_like(operands[0][layout.first].sharding)
        inputs = _shardings(mesh, layout.inputs, split)
        return mesh, _summed(function, layout, split), infer(mesh, operands, results), (inputs,)

    partitioned = partitioning.custom_partitioning(function)
    partitioned.def_partition(partition, infer_sharding_from_operands=infer, sharding_rule=_rule(layout))
    results: Arrays = partitioned(arrays)
    return results
