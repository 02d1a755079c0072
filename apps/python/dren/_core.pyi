from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]

version: str

class Samples:
    def __init__(
        self,
        table: NDArray[np.float32] | None = None,
        headings: Sequence[str] = ...,
        images: Sequence[_Path | NDArray[Any]] = ...,
        csv: str = "",
        labels: Sequence[str] = ...,
        groups: Sequence[str] = ...,
    ) -> None: ...

class Model:
    @property
    def classes(self) -> list[str]: ...
    @property
    def headings(self) -> list[str]: ...
    @property
    def columns(self) -> int: ...
    @property
    def settings(self) -> dict[str, str]: ...
    def predict(
        self,
        inputs: Sequence[_Path] | Samples,
        arguments: Sequence[str],
        features: bool,
        probabilities: bool,
        skip_bad: bool,
        /,
    ) -> dict[str, Any]: ...
    def save(self, file: _Path, /) -> None: ...

def load(run: _Path, arguments: Sequence[str], /) -> Model: ...
def train(data: _Path | Samples, out: _Path, arguments: Sequence[str], /) -> None: ...
def fit(
    samples: Samples, arguments: Sequence[str], verbose: bool, /
) -> tuple[Model, NDArray[np.float32], list[int]]: ...
def read_columns(file: _Path, /) -> list[list[str]]: ...
