import html
import json
import pathlib
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import Path, arguments_of, cells_of, contents_of, csv_of, floats_of, images_of, is_frame, is_path
from ._model import Model, Predictions, running_options


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Run(Predictions):
    """A trained model, its scores, and its predictions for the data that it was given. A notebook shows its report."""

    split: NDArray[np.str_]
    """The side of each sample: train, val, test or left_out."""
    model: Model
    metrics: dict[str, Any]
    """The contents of metrics.json."""
    report: str
    """The page, as HTML."""

    @staticmethod
    def load(folder: Path, **options: Any) -> "Run":
        """From a run folder. The options are those of `Model.load`."""
        folder = pathlib.Path(folder)
        model = Model.load(folder, **options)
        columns = {column[0]: column[1:] for column in _core.read_columns(folder / "embedding.csv")}
        axes = [name for name in columns if name.startswith("z") and name[1:].isdigit()]
        page = folder / "report.html"
        return Run(
            z=np.column_stack([_floats(columns[axis]) for axis in axes]),
            label=np.array(columns["predicted"]),
            confidence=_floats(columns["confidence"]),
            novelty=_floats(columns["novelty"]),
            unknown=np.array(columns["unknown"]) == "1" if "unknown" in columns else None,
            runner_up=np.array(columns.get("runner_up", [""] * len(columns["path"]))),
            path=np.array(columns["path"], dtype=object),
            split=np.array(columns["split"]),
            model=model,
            metrics=json.loads((folder / "metrics.json").read_bytes()),
            report=page.read_text(encoding="utf-8") if page.exists() else "",
        )

    def __repr__(self) -> str:
        return str(self.metrics["summary"]).rstrip()

    def _repr_html_(self) -> str | None:
        if not self.report:
            return None
        # In a frame, the page's styles and keys stay apart from the notebook's. It keeps edits under the frame's name.
        page, name = html.escape(self.report), html.escape(self.metrics["run"]["data"])
        return f'<iframe srcdoc="{page}" name="{name}" style="width: 100%; height: 720px; border: 0"></iframe>'


def _floats(cells: list[str]) -> NDArray[np.float32]:
    return np.array([float(cell or "nan") for cell in cells], dtype=np.float32)


def train(data: Any, labels: Any = None, *, groups: Any = None, out: Path | None = None, **settings: Any) -> Run:
    """Does what `dren train` does, and keeps the run folder if `out` names one.

    `data` is the path of a folder, a list or a table; a data frame, which is read as its CSV file would be; a matrix of
    features; or images, as an array or as a list of paths, arrays and Pillow images. `labels` and `groups` have a value
    for each of those samples, or `labels` is a file. The settings are the command's options, such as `dim=3`.
    """
    if is_path(labels):
        settings, labels = {**settings, "labels": labels}, None
    if is_path(data) and (labels is not None or groups is not None):
        raise ValueError("the labels and groups of a folder or file go in a file; pass its path as labels")
    if out is None:
        with tempfile.TemporaryDirectory() as folder:
            return train(data, labels, groups=groups, out=folder, **settings)
    if is_path(data):
        source: Path | _core.Samples = data
    elif is_frame(data) and labels is None:
        source = _core.Samples(csv=csv_of(data), groups=cells_of(groups))
    else:
        source = samples_of(data, labels, groups)
    _core.train(source, out, arguments_of(settings))
    return Run.load(out, **running_options(settings))


def samples_of(data: Any, labels: Any, groups: Any) -> _core.Samples:
    """Samples to train on. An array of two axes is a table, and one of more is images."""
    cells: dict[str, Any] = {"labels": cells_of(labels), "groups": cells_of(groups)}
    contents = contents_of(data)
    if isinstance(contents, list) or (contents.ndim > 2 and max(contents.shape[2:]) > 1):
        return _core.Samples(images=images_of(contents), **cells)
    headings = [str(column) for column in data.columns] if is_frame(data) else []
    return _core.Samples(table=floats_of(contents), headings=headings, **cells)
