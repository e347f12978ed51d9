"""python/native/xla.h describes the same bytes as the header of the jaxlib that is installed."""

import os
import subprocess
from pathlib import Path

import jax

# Our struct, XLA's, and each field's two names.
STRUCTS = {
    ("xla_version", "Api_Version"): "major=major_version minor=minor_version",
    ("xla_metadata", "Metadata"): "version=api_version traits=traits",
    ("xla_query", "Metadata_Extension"): "kind=extension_base.type metadata=metadata",
    ("xla_failure", "Error_Create_Args"): "head.size=struct_size message=message code=errc",
    ("xla_runtime", "Api"): "version=api_version make_error=XLA_FFI_Error_Create "
    "get_stream=XLA_FFI_Stream_Get get_device=XLA_FFI_DeviceOrdinal_Get",
    ("xla_stream_query", "Stream_Get_Args"): "context=ctx stream=stream",
    ("xla_device_query", "DeviceOrdinal_Get_Args"): "context=ctx ordinal=device_ordinal",
    ("xla_buffer", "Buffer"): "type=dtype data=data rank=rank shape=dims",
    ("xla_buffers", "Args"): "count=size items=args",
    ("xla_buffers", "Rets"): "count=size items=rets",
    ("xla_string", "ByteSpan"): "bytes=ptr length=len",
    ("xla_scalar", "Scalar"): "type=dtype value=value",
    ("xla_attributes", "Attrs"): "count=size kinds=types names=names values=attrs",
    (
        "xla_frame",
        "CallFrame",
    ): "head.extension=extension_start runtime=api context=ctx inputs=args outputs=rets attributes=attrs",
}
CONSTANTS = {
    "MAJOR": "API_MAJOR",
    "METADATA": "Extension_Metadata",
    "SCALAR": "AttrType_SCALAR",
    **{name: f"Error_Code_{name}" for name in ["INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "INTERNAL"]},
    **{name: f"DataType_{name}" for name in ["PRED", "S32", "S64", "U8", "F16", "F32", "F64", "BF16"]},
}


def test_every_field_and_constant_agrees():
    claims = [f"(int)XLA_{ours} == (int)XLA_FFI_{theirs}" for ours, theirs in CONSTANTS.items()]
    for (ours, theirs), fields in STRUCTS.items():
        for mine, other in (pair.split("=") for pair in fields.split()):
            claims.append(f"offsetof({ours}, {mine}) == offsetof(XLA_FFI_{theirs}, {other})")
            claims.append(f"sizeof((({ours} *)0)->{mine}) == sizeof(((XLA_FFI_{theirs} *)0)->{other})")
    source = '#include "xla.h"\n#include "xla/ffi/api/c_api.h"\n'
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)

    root = Path(__file__).parents[2]
    folders = [
        f"-I{folder}" for folder in (root / "python" / "native", root / "include", jax.ffi.include_dir())
    ]
    command = [*os.environ.get("CC", "cc").split(), "-fsyntax-only", *folders, "-x", "c", "-"]
    finished = subprocess.run(command, input=source, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
