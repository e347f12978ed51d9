"""The failures that Python has no exception for. The others are ValueError, OSError and MemoryError."""


class Error(Exception):
    """The base of Longwave's own exceptions."""

    __module__ = "longwave"


class FormatError(Error):
    """A file is cut off, malformed or inconsistent."""

    __module__ = "longwave"


class UnsupportedError(Error):
    """A valid file or model needs something that Longwave lacks."""

    __module__ = "longwave"


class NumericError(Error, ArithmeticError):
    """A value is not finite, or too large to store."""

    __module__ = "longwave"


class DeviceError(Error):
    """A GPU is missing, cannot be used, or has failed."""

    __module__ = "longwave"
