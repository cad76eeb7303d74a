"""Nonsense in any argument of any public function gets an error that names that argument."""

import inspect
import re

import numpy as np
import pytest
import sympy
from sklearn.linear_model import SGDRegressor

import avi_lib as avi

x = sympy.Symbol("x")
NONSENSE = np.nan, "nonsense", np.ones((3, 5, 7)), object()
# Results and records, which the library makes; and functions that take any value.
NOT_CALLED = {
    "SEED",
    *("Block", "Claim", "Conclusions", "Contraction", "ConvexSet", "Coupled", "FitVerdict"),
    *("InnerApproximation", "MeanField", "Run", "Solution", "Step", "Trace", "Transitions"),
    *("Verdict", "Source", "check_at_most", "check_identity", "examples", "n", "t"),
    *("CallbackError", "ImproperPolicyError", "PrecisionError", "Report", "WorstCase"),
}
# A norm takes a stack of any shape, and passes NaN on. An abstract action may be an array.
STACKS = {("max_norm", "x"), ("p_norm", "x"), ("AbstractDP", "actions"), ("IntervalDP", "actions")}


@pytest.fixture(scope="module")
def good_calls(tmp_path_factory):
    """The required arguments of each function, in order, and any options that keep it short."""
    table = tmp_path_factory.mktemp("model") / "model.csv"
    table.write_text("state,action,next_state,probability,reward\n0,0,0,1,0\n", encoding="utf-8")
    mdp, short = avi.examples.two_state_chain(), {"n_steps": 20, "n_paths": 2}
    H, unit, wide = avi.AffineMap(-1, spread=avi.Box(-1, 1)), avi.Box(-1, 1), avi.Box(-3, 3)
    T, V, fence = avi.AffineMap(0.5), avi.DistanceTo(unit), avi.Projection(2 * unit, wide)
    runs, run = avi.projective_scheme(H, 0, fence, **short), avi.trace(H, 0, **short)
    orbit, chain = avi.Orbit([[0]], [0], 1), ([[0.5, 0.5]] * 2, [-1, -1], [0, 1])
    plane = avi.Projection(avi.Ball([0, 0], 1), avi.Ball([0, 0], 2))
    problem = lambda x, u, J: 0.5 * J[0], 1, [0], True
    constants = {"L": 1, "c": 1, "K1": 1, "K2": 1, "tolerance": 1, "start": 0}
    by_arguments = {
        "AbstractDP IntervalDP": (*problem, {}),
        "AffineMap": (-1, {}),
        "Aggregation LeastSquares": ([0, 1], {}),
        "Ball Box": (0, 1, {}),
        "BoundedNoise ConstantError GaussianNoise GrowingNoise RandomError": (1, {}),
        "DistanceTo diameter": (unit, {}),
        "IntervalMap": (-x, {}),
        "LyapunovRecipe": (H, unit, {}),
        "MDP": ([[1]], [0], 0.5, {}),
        "MeanOperator QFactors check_contraction contraction solve": (mdp, {}),
        "Norm Sampling": ({},),
        "Orbit": ([[0]], [0], 1, {}),
        "PerturbedMap": (np.negative, unit, {}),
        "Polytope": ([[0]], {}),
        "Projection excess hausdorff": (unit, wide, {}),
        "Regressor ReplayNetwork": (SGDRegressor(), [0, 1], {}),
        "SetValuedMap": (np.negative, 1, {}),
        "SwitchingError": ([1, -1], 1, {}),
        "affine_residual_bound error_radius residual_bound": (1, 0.5, {}),
        "approximate_value_iteration check_fit check_q_learning check_sampling": (mdp, short),
        "check_td q_learning report td": (mdp, short),
        "attractor": (avi.IntervalMap(-x), unit, {"until": 0.1}),
        "bellman check_greedy_loss greedy q_factors td_mean_field": (mdp, [1, 2], {}),
        "check_abstract_dp": (avi.AbstractDP(*problem[:3], minimize=True), 0.5, {}),
        "check_av4": (0.1, {}),
        "check_convergence check_equilibrium": (orbit, 1, {}),
        "check_decay": (mdp, [0, 0], 0.1, {}),
        "check_error_bound check_noise_sum check_residual_bound": (mdp, 1, short),
        "check_fixed_point_assumptions": (T, 0.5, {}),
        "check_fixed_point_bound check_limit_points": (T, 0.5, 0, short),
        "check_gap": (mdp, 1, [0, 0], plane, short),
        "check_interpolation": (run, {}),
        "check_level_sets": (H, unit, 2 * unit, wide, {}),
        "check_linear_td linear_td": (mdp, [1, 2], short),
        "check_lyapunov": (H, V, unit, wide, {}),
        "check_marchaud equilibria": (H, {}),
        "check_ode_method linear_stochastic_approximation": (*chain, short),
        "check_p_norm_bound": (mdp, 1, {"weights": 0.5, **short}),
        "check_projections_stop check_stability": (runs, V, unit, 4 * unit, {}),
        "check_pseudo_contraction": (mdp, 0, 0.5, {"tolerance": 1, **short}),
        "check_pseudo_gradient": (x**2 / 2, [x], constants | short),
        "check_recipe": (avi.LyapunovRecipe(H, unit, step=0.1), 3, {}),
        "check_spacing": (runs, {}),
        "check_stable_fit": (mdp, avi.Aggregation([0, 0]), {}),
        "check_tracking shadow": (run, 0, 1, {}),
        "fixed_point_iteration set_valued_iteration trace": (T, 0, short),
        "max_norm p_norm": ([1, 2], {}),
        "mean_field": (*chain, {}),
        "norm_constant": (2, [0.5, 0.5], {}),
        "p_norm_modulus": (mdp, 2, [0.5, 0.5], {}),
        "perturbed_bellman worst_errors": (mdp, 1, {}),
        "projective_scheme": (H, 0, fence, short),
        "read_mdp": (table, 0.5, {}),
        "reachable solution": (H, 0, 0.1, {}),
        "sublevel": (x**2, 1, wide, {}),
    }
    return {name: call for names, call in by_arguments.items() for name in names.split()}


def complaint(function, arguments, name, value):
    try:
        function(**arguments | {name: value})
    except (ValueError, TypeError, LookupError) as error:
        return "" if re.search(rf"\b{name}\b", str(error)) else f"{name} is not named: {error}"
    except FileNotFoundError:  # it names the file
        return ""
    except Exception as error:
        return f"{name} gives {error!r}"
    return f"{name} = {value!r:.12} is accepted"


@pytest.mark.parametrize("name", sorted(set(avi.__all__) - NOT_CALLED))
def test_nonsense_is_refused_by_name(name, good_calls):
    function, (*required, options) = getattr(avi, name), good_calls[name]
    parameters = inspect.signature(function).parameters
    arguments = dict(zip(parameters, required, strict=False)) | options
    function(**arguments)
    names = {*arguments, *(key for key, p in parameters.items() if p.kind != p.VAR_KEYWORD)}
    if "n_steps" in options:
        names |= {"step_size", "seed", "start"}
    tried = ((key, value) for key in names if (name, key) not in STACKS for value in NONSENSE)
    complaints = {
        key: found for key, bad in tried if (found := complaint(function, arguments, key, bad))
    }
    assert not complaints, " | ".join(complaints.values())
