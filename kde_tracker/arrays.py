"""Names for array types. Docstrings give the shapes and units."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # (height, width, 3), uint8, BGR, C-contiguous
