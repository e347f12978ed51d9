"""Longwave runs pretrained language models on input of any length, in fixed memory."""

from longwave import _native
from longwave._errors import DeviceError, Error, FormatError, NumericError, UnsupportedError
from longwave._info import ModelInfo, Passage, StreamInfo
from longwave._model import Model
from longwave._options import ReplyOptions, StreamOptions
from longwave._patch import StateInfo, patch, state_info, unpatch
from longwave._reply import Reply, ToolCall
from longwave._stream import Chat, Snapshot, Stream

__version__: str = _native.version()

__all__ = [
    "Chat",
    "DeviceError",
    "Error",
    "FormatError",
    "Model",
    "ModelInfo",
    "NumericError",
    "Passage",
    "Reply",
    "ReplyOptions",
    "Snapshot",
    "StateInfo",
    "Stream",
    "StreamInfo",
    "StreamOptions",
    "ToolCall",
    "UnsupportedError",
    "__version__",
    "patch",
    "state_info",
    "unpatch",
]
