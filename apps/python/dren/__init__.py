"""A 2-D or 3-D map of images that classifies them, keeps similar ones close and places new ones.

run = dren.train("photos", out="run")
placed = dren.Model.load("run").predict("new-photos")
"""

from typing import TYPE_CHECKING

from ._core import version as __version__
from ._model import Model, Predictions
from ._run import Run, train

__all__ = ["DREN", "Model", "Predictions", "Run", "__version__", "train"]

if TYPE_CHECKING:
    from ._estimator import DREN
else:

    def __getattr__(name: str) -> type:
        # Only on demand, since importing scikit-learn takes about a second.
        if name != "DREN":
            raise AttributeError(f"module 'dren' has no attribute '{name}'")
        from ._estimator import DREN

        return DREN
