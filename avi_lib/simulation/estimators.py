"""Approximation operators made from scikit-learn's regressors. It is imported on first use."""

import copy
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, count, positive
from avi_lib.seed import probe_rng
from avi_lib.simulation.callbacks import Step
from avi_lib.simulation.linear_fits import feature_matrix, fit_weights, targets


def _clone(estimator: Any) -> Any:
    from sklearn.base import clone

    return clone(estimator)


def _name_weights(estimator: Any) -> str:
    """Return the keyword of ``fit`` for the weights. A pipeline hands them to its last step."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_name_weights(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise TypeError(
            f"weights differ, but {type(estimator).__name__}.fit takes no sample_weight; "
            "use only weights of 0 and 1"
        )
    return "sample_weight"


class EstimatorFit:
    """An operator that owns a clone of an estimator. A copy of it starts untrained."""

    def __init__(
        self, estimator: Any, method: str, features: ArrayLike, weights: ArrayLike
    ) -> None:
        if isinstance(estimator, type):
            raise TypeError(f"estimator is the class {estimator.__name__}; call it to make one")
        for needed in ("get_params", method, "predict"):
            if not hasattr(estimator, needed):
                raise TypeError(
                    f"estimator must be a scikit-learn regressor with {needed}, "
                    f"which {type(estimator).__name__} lacks"
                )
        try:
            from sklearn.base import is_classifier
        except ImportError as missing:
            raise ImportError(
                "an estimator needs scikit-learn: pip install scikit-learn"
            ) from missing

        if is_classifier(estimator):
            raise TypeError(f"estimator {estimator} is a classifier, and not a regressor")
        self._features = feature_matrix(features)
        self._weights = fit_weights(weights, len(self._features))
        self._template, self._model = _clone(estimator), None

    @property
    def effort(self) -> int:
        """Roughly how many small fits one call costs. An ensemble or a network costs many."""
        names = {name.rpartition("__")[2] for name in self._template.get_params()}
        many = names & {"n_estimators", "hidden_layer_sizes", "max_bins"}
        return 100 if many and isinstance(self, Regressor) else 1

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        fresh = copy.copy(self)
        fresh._model = None
        return fresh

    def _seeded(self, rng: Generator) -> Any:
        """A new clone, with every `random_state` in it drawn from the run's generator."""
        model = _clone(self._template)
        names = sorted(name for name in model.get_params() if name.endswith("random_state"))
        return model.set_params(**{name: int(rng.integers(2**32)) for name in names})

    def _targets(self, y: ArrayLike) -> Floats:
        values = targets(y, len(self._features), "features")
        if values.ndim > 1:
            raise ValueError("each path needs its own estimator, so vectorized must be False")
        return values

    def _predict(self) -> Floats:
        model: Any = self._model
        return np.asarray(model.predict(self._features), dtype=float).ravel()


class Regressor(EstimatorFit):
    """Fit a scikit-learn regressor to all the values at every step, and return its predictions.

    Each path fits its own clone, seeded once from the run's seed. Your estimator is left alone.

    Args:
        estimator: Any regressor, or a pipeline that ends in one.
        features: Its input: ``features[s, k]``, or a vector for a single feature.
        weights: States with weight 0 are left out. If the other weights differ, they are passed
            as ``sample_weight``: in a pipeline, to its last step.
    """

    def __init__(self, estimator: Any, features: ArrayLike, weights: ArrayLike = 1.0) -> None:
        super().__init__(estimator, "fit", features, weights)
        self._seen = np.flatnonzero(self._weights)
        omega = self._weights[self._seen]
        self._keywords = {_name_weights(estimator): omega / omega.mean()} if np.ptp(omega) else {}

    def __call__(self, y: ArrayLike, step: Step | None = None) -> Floats:
        values = self._targets(y)
        model = self._model
        if model is None:
            model = self._model = self._seeded(step.rng if step else probe_rng())
        model.fit(self._features[self._seen], values[self._seen], **self._keywords)
        return self._predict()


class ReplayNetwork(EstimatorFit):
    """Train a network online, on one mini-batch from a replay buffer at each step.

    At each step some states are drawn and enter the buffer, and push out the oldest. A mini-batch
    is drawn from the buffer and labelled with the current TJ. The network takes one
    ``partial_fit`` on it, and then predicts every state. It sees no other entry of TJ.

    Each path has its own buffer and its own clone, seeded from the run's seed. Your estimator is
    left alone.

    Args:
        estimator: A regressor with ``partial_fit``, such as ``MLPRegressor``.
        features: Its input: ``features[s, k]``, or a vector for a single feature.
        weights: States are drawn in proportion to these.
        scale: The network learns ``TJ / scale``. Choose it so that this is of order 1.
        arrivals: How many states enter the buffer at each step.
        capacity: How many the buffer holds.
        batch_size: How many make a mini-batch.
    """

    def __init__(
        self,
        estimator: Any,
        features: ArrayLike,
        weights: ArrayLike = 1.0,
        *,
        scale: float = 1.0,
        arrivals: int = 16,
        capacity: int = 10_000,
        batch_size: int = 128,
    ) -> None:
        super().__init__(estimator, "partial_fit", features, weights)
        self._scale, self._batch_size = positive(scale, "scale"), count(batch_size, "batch_size")
        self._arrivals = count(arrivals, "arrivals")
        self._capacity = count(capacity, "capacity", low=self._arrivals)
        total = np.cumsum(self._weights)
        self._cumulative = total / total[-1]

    def __call__(self, y: ArrayLike, step: Step) -> Floats:
        values, rng, model = self._targets(y), step.rng, self._model
        if model is None:
            model = self._model = self._seeded(rng)
            self._buffer = np.empty(0, dtype=int)
        drawn = self._cumulative.searchsorted(rng.random(self._arrivals), side="right")
        self._buffer = np.append(self._buffer, drawn)[-self._capacity :]
        batch = rng.choice(self._buffer, self._batch_size)
        model.partial_fit(self._features[batch], values[batch] / self._scale)
        return self._scale * self._predict()
