"""(AV5) for the sampling term, which is the sampled backup less the exact one."""

import numpy as np

from avi_lib.models.bellman import bellman
from avi_lib.models.mdp import MDP
from avi_lib.models.mean_operator import MeanOperator
from avi_lib.models.q_operator import QFactors
from avi_lib.simulation.record import Run
from avi_lib.theorems.findings import Finding


def check_sampling_noise(model: MDP | QFactors, run: Run) -> Finding:
    """The variance is always small enough. The mean is zero unless a maximum acts on the samples.

    That biases a state exactly when no action is sure to look best, whatever the number of samples.
    So one sample decides it, and we look at where the run starts and ends.
    """
    if isinstance(model, QFactors):
        return Finding(True, "exact", "No maximum is taken over sampled values.")
    outcomes = np.bincount(model.outcomes.pair, minlength=model.available.size)
    random = (outcomes.reshape(model.available.shape) > 1).any(axis=1)
    if not (random & (model.available.sum(axis=1) > 1)).any():
        return Finding(True, "exact", "No state has both a choice and a random outcome.")
    mean, J = MeanOperator(model), np.vstack([run.iterates[0, 0], run.final[~run.overflowed]])
    size = np.abs(J).max(axis=1, keepdims=True) + np.abs(model.outcomes.reward).max()
    with np.errstate(over="ignore", invalid="ignore"):
        biased = np.abs(mean(J) - bellman(model, J)) > 2 * mean.rounding * size
    for s in np.flatnonzero(biased.any(axis=0))[:1]:
        witness = f"the best of the samples is biased in state {model.states[s]!r}"
        return Finding(False, "certified", witness)
    detail = "The samples are unbiased where the run starts and ends, but may not be elsewhere."
    return Finding(None, "sampled", detail)
