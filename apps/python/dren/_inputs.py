"""Turns Python's values into what the C++ side takes: arguments, tables and images."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]

_ORIENTATION_TAG = 0x0112


def is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | os.PathLike)


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


def arguments_of(options: Mapping[str, Any]) -> list[str]:
    """As a command line: `test_fraction=0.3` is `--test-fraction=0.3`, and `lambda_` is `--lambda`."""
    arguments = []
    for name, value in options.items():
        values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
        words = [_word(each) for each in values if each is not None and each != ""]
        if words and name in ("bands", "range"):
            words = [",".join(words)]
        arguments += [f"--{name.removesuffix('_').replace('_', '-')}={word}" for word in words]
    return arguments


def _word(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return os.fspath(value) if is_path(value) else str(value)


def cells_of(values: Any) -> list[str]:
    """Labels or groups as a list's cells."""
    if values is None:
        return []
    array = np.asarray(values)
    if array.size == 0 or array.shape not in ((array.size,), (array.size, 1)):
        raise ValueError(f"labels and groups are one value for each sample, but these have the shape {array.shape}")
    cells = array.astype(str) if array.dtype.kind == "S" else array
    return ["" if value is None else str(value) for value in cells.ravel().tolist()]


def csv_of(frame: Any) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(frame.columns)
    writer.writerows(np.asarray(frame, dtype=object).tolist())
    return text.getvalue()


def contents_of(data: Any) -> NDArray[Any] | list[Any]:
    """An array of numbers, or a list of what may be images."""
    if is_path(data) or _is_picture(data):
        return [data]
    if hasattr(data, "toarray"):
        raise ValueError("the data: sparse matrices are not supported; pass its toarray()")
    if hasattr(data, "__array__"):
        data = np.asarray(data)
        if data.ndim != 1 or data.dtype.kind not in "OU":
            return np.asarray(data)
    if not isinstance(data, Iterable) or isinstance(data, bytes | Mapping):
        raise ValueError(f"the data: {type(data).__name__} is not a path, an image, an array or a list of those")
    items = list(data)
    are_images = not items or is_path(items[0]) or _is_picture(items[0]) or np.ndim(items[0]) >= 2
    return items if are_images else np.asarray(items)


def floats_of(array: NDArray[Any]) -> NDArray[np.float32]:
    if array.dtype.kind == "c":
        raise ValueError("the data: Complex data not supported")
    with np.errstate(over="ignore"):  # The C++ side names the place of a value that is too large.
        return np.asarray(array, dtype=np.float32, order="C")


def images_of(images: Sequence[Any] | NDArray[Any]) -> list[Path | NDArray[Any]]:
    return [image if is_path(image) else _pixels_of(image) for image in images]


def _is_picture(value: object) -> bool:
    return hasattr(value, "getbands")


def _pixels_of(image: Any) -> NDArray[Any]:
    pixels = _upright(image) if _is_picture(image) else np.asarray(image)
    if pixels.dtype.kind == "b":
        pixels = pixels * np.uint8(255)
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("="))
    return floats_of(pixels)


def _upright(picture: Any) -> NDArray[Any]:
    """A Pillow image's pixels, as its file would be read."""
    from PIL import Image, ImageOps

    if picture.getexif().get(_ORIENTATION_TAG, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    is_deep = picture.mode.startswith(("I", "F"))
    if not is_deep and (picture.mode not in ("L", "RGB") or "transparency" in picture.info):
        # Here alpha is known to be transparency, whereas an array's fourth band may be a measurement.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    return np.asarray(picture)
