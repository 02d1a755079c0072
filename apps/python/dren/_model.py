import pathlib
import tempfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import Path, arguments_of, contents_of, csv_of, floats_of, images_of, is_frame, is_path

_RUNNING_OPTIONS = ("device", "threads", "precision", "cache")


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """What a model says of some samples. Each array has a row for each."""

    z: NDArray[np.float32]
    """Their places on the map."""
    label: NDArray[np.str_]
    """The likeliest class; empty if the model has none."""
    confidence: NDArray[np.float32]
    """The chance that the label is right; NaN if the model has no classes."""
    novelty: NDArray[np.float32]
    """How unlike the training samples each is, from 0 to 1."""
    unknown: NDArray[np.bool_] | None
    """Whether the novelty is past the model's threshold; None for a model of format version 1."""
    runner_up: NDArray[np.str_]
    path: NDArray[np.object_]
    """A file's path, or else the sample's number from 1."""
    features: NDArray[np.float32] | None = field(default=None, repr=False)
    """If asked for: the trunk's embeddings."""
    probabilities: NDArray[np.float32] | None = field(default=None, repr=False)
    """If asked for: a column for each of the model's classes."""

    def __len__(self) -> int:
        return len(self.z)


class Model:
    """A trained map. It pickles, and any number of threads may predict with it at once."""

    def __init__(self, core: _core.Model, options: dict[str, Any]) -> None:
        self._core = core
        self._options = running_options(options)
        self._names = np.array([*core.classes, ""])  # The class -1 is none.

    @staticmethod
    def load(run: Path, **options: Any) -> "Model":
        """From a run folder or a model file. The options are device, threads, precision, cache, bands and range."""
        return Model(_core.load(run, arguments_of(options)), options)

    def save(self, file: Path) -> None:
        self._core.save(file)

    @property
    def classes(self) -> list[str]:
        return self._core.classes

    @property
    def headings(self) -> list[str]:
        """Of the table that it was trained on, if that had any."""
        return self._core.headings

    @property
    def settings(self) -> dict[str, str]:
        return self._core.settings

    def predict(
        self,
        images: Any,
        *,
        features: bool = False,
        probabilities: bool = False,
        skip_bad: bool = False,
        **options: Any,
    ) -> Predictions:
        """Places one image or many: paths of files, folders or lists, arrays, or Pillow images.

        A model of a table takes rows instead: an array, a data frame or a file. The options are those of `dren embed`
        for reading data, such as `exclude`.
        """
        found = self._core.predict(self._inputs_of(images), arguments_of(options), features, probabilities, skip_bad)
        for name in ("label", "runner_up"):
            found[name] = self._names[found[name]]
        if len(self._names) == 1:
            found["confidence"][:] = np.nan
        if found["unknown"] is not None:
            found["unknown"] = found["unknown"].astype(bool)
        found["path"] = np.array(found["path"], dtype=object)
        return Predictions(**found)

    def _inputs_of(self, data: Any) -> list[Path] | _core.Samples:
        if is_frame(data):
            return self._samples_of_frame(data)
        contents = contents_of(data)
        if isinstance(contents, list):
            return contents if contents and all(map(is_path, contents)) else _core.Samples(images=images_of(contents))
        if self._core.columns > 0:
            return _core.Samples(table=floats_of(np.atleast_2d(contents)))
        is_one = contents.ndim <= 2 or (contents.ndim == 3 and (contents.shape[2] <= 4 or self.settings["bands"]))
        if not is_one and contents.ndim == 3 and len(contents) == 3:
            raise ValueError(
                f"the data: an array of {contents.shape} may be three grey images or one with its colours first; "
                "pass a list of them, or move the colours to the last axis"
            )
        return _core.Samples(images=images_of([contents] if is_one else contents))

    def _samples_of_frame(self, frame: Any) -> _core.Samples:
        columns = {str(column): column for column in frame.columns}
        headings = self.headings
        if headings and all(heading in columns for heading in headings):
            return _core.Samples(table=floats_of(np.asarray(frame[[columns[heading] for heading in headings]])))
        if not headings and len(frame.columns) == self._core.columns:
            return _core.Samples(table=floats_of(np.asarray(frame)))
        return _core.Samples(csv=csv_of(frame))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            file = pathlib.Path(folder, "model.safetensors")
            self.save(file)
            return _unpickle, (file.read_bytes(), self._options)

    def __repr__(self) -> str:
        trunk = f"a table of {self._core.columns} columns" if self._core.columns else self.settings["backbone"]
        return f"<dren.Model on {trunk}, with {len(self.classes)} classes in {self.settings['dim']} dimensions>"


def running_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that say what a model runs on, and so are not stored in it."""
    return {name: value for name, value in options.items() if name in _RUNNING_OPTIONS}


def _unpickle(saved: bytes, options: dict[str, Any]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "model.safetensors")
        file.write_bytes(saved)
        return Model.load(file, **options)
