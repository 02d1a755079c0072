import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import arguments_of, contents_of, is_frame
from ._model import Model, Predictions
from ._run import samples_of

if TYPE_CHECKING:
    _Estimator = object
    NotFittedError, DataConversionWarning = ValueError, UserWarning
else:
    try:
        from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
        from sklearn.exceptions import DataConversionWarning, NotFittedError

        class _Estimator(ClassifierMixin, TransformerMixin, BaseEstimator):
            """Brings set_output, the routing of `groups`, and the diagram in a notebook."""

            def __sklearn_tags__(self) -> Any:
                tags = super().__sklearn_tags__()
                tags.target_tags.required = False
                tags.transformer_tags.preserves_dtype = ["float32"]
                return tags

    except ImportError:
        _Estimator, NotFittedError, DataConversionWarning = object, ValueError, UserWarning

_NAMED = ("n_components", "n_jobs", "random_state", "verbose")


class DREN(_Estimator):
    """A map and a classifier, as a scikit-learn estimator that stands where `umap.UMAP` does.

    `X` is a matrix or data frame of features, or images as `dren.train` takes them. All of it is learned from, and
    labels are optional. The `settings` are those of `dren train`, such as `lambda_=0.8`; `n_components`, `random_state`
    and `n_jobs` are scikit-learn's names for `dim`, `seed` and `threads`.

    Once fitted it has `embedding_`, `classes_` and `model_`, whose `predict` also gives novelty and `unknown`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _NAMED} | self._settings

    def set_params(self, **params: Any) -> "DREN":
        self.__dict__.update({name: params.pop(name) for name in _NAMED if name in params})
        self._settings = self._settings | params
        return self

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> "DREN":
        """Samples that share one of the `groups` stay together when confidence and `unknown` are calibrated."""
        X = X if is_frame(X) else _checked(X)
        labels = None if y is None else _labels_of(y)
        options = self._options()
        core, z, examples = _core.fit(samples_of(X, labels, groups), arguments_of(options), bool(self.verbose))
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.model_ = Model(core, options)
        if labels is not None and examples:
            self._order = np.argsort(labels[examples])  # The model's classes, in the order of classes_.
            self.classes_ = labels[examples][self._order]
        if core.columns > 0:
            self.n_features_in_ = core.columns
        if is_frame(X) and all(isinstance(column, str) for column in X.columns):
            self.feature_names_in_ = np.array(core.headings, dtype=object)
        self.embedding_ = z
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> NDArray[np.float32]:
        return self.fit(X, y, groups).embedding_.copy()

    def transform(self, X: Any) -> NDArray[np.float32]:
        return self._predictions(X).z

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        self._require_fitted("classes_")
        return np.asarray(self._predictions(X, probabilities=True).probabilities)[:, self._order]

    def predict(self, X: Any) -> NDArray[Any]:
        self._require_fitted("classes_")
        names, positions = np.unique(self._predictions(X).label, return_inverse=True)
        value_of = dict(zip(np.array(self.model_.classes)[self._order], self.classes_, strict=True))
        return np.array([value_of[name] for name in names], dtype=self.classes_.dtype)[positions]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted, labels = self.predict(X), _labels_of(y)
        if len(labels) != len(predicted):
            raise ValueError(f"the data: it has {len(predicted)} samples, but {len(labels)} labels were given")
        return float(np.average(predicted == labels, weights=sample_weight))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the axes in embedding.csv."""
        self._require_fitted()
        return np.array([f"z{axis + 1}" for axis in range(self.embedding_.shape[1])], dtype=object)

    def _options(self) -> dict[str, Any]:
        seed = self.random_state
        named = {
            "dim": self.n_components,
            "seed": seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
            "threads": max(self.n_jobs or 0, 0),
            "test_fraction": None if "fold" in self._settings else 0,
        }
        return named | self._settings

    def _require_fitted(self, attribute: str = "model_") -> None:
        if not hasattr(self, "model_"):
            raise NotFittedError("this DREN is not fitted yet; call fit first")
        if not hasattr(self, attribute):
            raise ValueError("this DREN was fitted without labels, so it has no classes to predict")

    def _predictions(self, X: Any, probabilities: bool = False) -> Predictions:
        self._require_fitted()
        X = X if is_frame(X) else _checked(X)
        if isinstance(X, np.ndarray) and X.shape[1] != getattr(self, "n_features_in_", X.shape[1]):
            raise ValueError(
                f"X has {X.shape[1]} features, but DREN is expecting {self.n_features_in_} features as input"
            )
        if isinstance(X, np.ndarray) and not hasattr(self, "n_features_in_"):
            X = list(X)  # Here an array is always many images, whatever its shape.
        return self.model_.predict(X, probabilities=probabilities)


def _checked(X: Any) -> NDArray[Any] | list[Any]:
    contents = contents_of(X)
    if isinstance(contents, np.ndarray) and contents.ndim < 2:
        raise ValueError("X has one axis. Reshape your data: to (-1, 1) for one feature, or (1, -1) for one sample")
    return contents


def _labels_of(y: Any) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        warnings.warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning, stacklevel=3)
        labels = labels[:, 0]
    if labels.dtype.kind == "f" and (np.isinf(labels) | (np.floor(labels) < labels)).any():
        raise ValueError("Unknown label type: y is continuous or infinite, and dren learns classes")
    return labels
