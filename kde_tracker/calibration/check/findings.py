"""What a check reports."""

import shlex
from collections.abc import Mapping
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """An "error" stops tracking or spoils it; a "warning" makes it worse; "unknown" could not be checked."""

    level: Literal["ok", "unknown", "warning", "error"]
    topic: str
    message: str


def offset_option(offsets: Mapping[str, float]) -> str:
    """The option that applies these offsets, in seconds by camera, quoted for a shell."""
    return "--offset " + shlex.quote(",".join(f"{name}={seconds:.4f}" for name, seconds in offsets.items()))
