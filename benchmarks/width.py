"""Every public function on a small and a large input: `python -m benchmarks.width`."""

import inspect
import sys
import timeit
from collections.abc import Callable
from io import StringIO
from typing import Any

import numpy as np
import sympy
from sympy.core.cache import clear_cache

import avi_lib as avi
from benchmarks import problems
from benchmarks.inputs import LARGE, SMALL, Inputs

CLAIM = avi.Claim("a claim", "It holds.")
Call = Callable[[Callable[..., Any], Inputs], Any]


def _gap(f: Callable[..., Any], i: Inputs) -> Any:
    optimum, sup = avi.solve(i.mdp).values, avi.Norm(np.inf)
    boxes = avi.Projection(avi.Ball(optimum, 12, sup), avi.Ball(optimum, 16, sup))
    return f(i.mdp, 1, optimum + 40, boxes, n_paths=2, n_steps=i.n_steps // 4)


def _descent(f: Callable[..., Any], i: Inputs) -> Any:
    bowl = sum(x**2 for x in i.x) / 2
    return f(bowl, i.x, L=1, c=1, K1=i.dim, K2=2, tolerance=0.5, start=i.start, **i.noisy)


# The functions that take the same arguments, and a case after a colon.
CALLS: dict[str, Call] = {
    "solve contraction": lambda f, i: f(i.model),
    "solve:episodic contraction:episodic check_contraction:episodic": lambda f, i: f(i.episodic),
    "check_contraction": lambda f, i: f(i.model),
    "bellman q_factors greedy check_greedy_loss": lambda f, i: f(i.model, i.J),
    "perturbed_bellman worst_errors": lambda f, i: f(i.model, 1),
    "read_mdp": lambda f, i: f(StringIO(i.table), 0.9),
    "max_norm p_norm": lambda f, i: f(i.J),
    "norm_constant": lambda f, i: f(2, i.weights),
    "p_norm_modulus": lambda f, i: f(i.chain, 2, i.weights),
    "td_mean_field": lambda f, i: f(i.chain, problems.features(i.states)),
    "mean_field": lambda f, i: f(i.chain.P, -1 - i.J, i.J),
    "error_radius residual_bound affine_residual_bound": lambda f, i: f(1, 0.9),
    "check_at_most": lambda f, i: f(CLAIM, "x", sympy.sqrt(i.dim), i.dim),
    "check_identity": lambda f, i: f(CLAIM, sum(i.x) ** 3, sympy.expand(sum(i.x) ** 3)),
    "check_av4": lambda f, i: f([(avi.n + k + 1) ** -0.7 for k in range(i.dim)]),
    "check_convergence check_equilibrium": lambda f, i: f(i.orbit, 2),
    "approximate_value_iteration": lambda f, i: f(i.mdp, error=1, **i.noisy),
    "approximate_value_iteration:sampled": lambda f, i: f(i.mdp, noise=avi.Sampling(), **i.run),
    "check_error_bound check_residual_bound": lambda f, i: f(i.mdp, 1, error=1, **i.noisy),
    "check_p_norm_bound": lambda f, i: f(i.mdp, 1, weights=i.b, error=1, **i.noisy),
    "check_sampling q_learning check_q_learning": lambda f, i: f(i.mdp, **i.run),
    "td check_td": lambda f, i: f(i.walk, **i.run),
    "linear_td check_linear_td": lambda f, i: f(i.walk, i.X, **i.run),
    "linear_stochastic_approximation check_ode_method": lambda f, i: f(i.walk.P, i.A, i.b, **i.run),
    "check_fit": lambda f, i: f(i.mdp, approximation=i.groups, n_steps=i.n_steps),
    "check_stable_fit": lambda f, i: f(i.mdp, i.groups),
    "report": lambda f, i: f(i.mdp, i.groups, n_steps=i.n_steps),
    "check_decay": lambda f, i: f(i.mdp, i.b, until=10),
    "check_gap": _gap,
    "check_pseudo_gradient": _descent,
    "check_pseudo_contraction": lambda f, i: f(
        lambda x: x / 2, 0, gamma=0.5, tolerance=0.5, start=i.start, **i.noisy
    ),
    "check_noise_sum": lambda f, i: f(lambda x: x / 2, 10, start=i.start, **i.noisy),
    "check_abstract_dp": lambda f, i: f(i.abstract, 0.5),
    "hausdorff excess": lambda f, i: f(*i.shapes),
    "hausdorff:curved": lambda f, i: f(i.shapes[0], i.disc),
    "diameter": lambda f, i: f(i.shapes[0]),
    "sublevel": lambda f, i: f(i.V, 1),
    "attractor equilibria check_marchaud": lambda f, i: f(i.spiral),
    "attractor:sampled check_marchaud:sampled": lambda f, i: f(i.cubic, within=i.U),
    "solution reachable": lambda f, i: f(i.spiral, i.start, 5),
    "solution:sampled reachable:sampled": lambda f, i: f(i.cubic, i.start, 5),
    "check_lyapunov": lambda f, i: f(i.spiral, i.V, i.disc, i.U),
    "check_lyapunov:sampled": lambda f, i: f(i.cubic, i.V, i.disc, i.U),
    "check_level_sets": lambda f, i: f(i.spiral, i.disc, i.fence.B, i.fence.C, i.U),
    "check_recipe": lambda f, i: f(i.recipe, [i.start, -i.start]),
    "set_valued_iteration trace": lambda f, i: f(i.spiral, i.start, **i.noisy),
    "projective_scheme": lambda f, i: f(i.spiral, i.start, i.fence, **i.noisy),
    "check_interpolation": lambda f, i: f(i.trace),
    "shadow": lambda f, i: f(i.trace, 100, 2),
    "check_tracking": lambda f, i: f(i.trace, [100, 400], 2),
    "check_spacing": lambda f, i: f(i.pair),
    "check_stability check_projections_stop": lambda f, i: f(i.pair, i.V, i.disc, i.U),
    "check_fixed_point_assumptions": lambda f, i: f(i.halving, 0.5),
    "fixed_point_iteration": lambda f, i: f(i.halving, i.start, **i.noisy),
    "check_fixed_point_bound check_limit_points": lambda f, i: f(
        i.halving, 0.5, i.start, **i.noisy
    ),
}


def seconds(case: str, call: Call, inputs: Inputs) -> float:
    """The second of two calls. The first loads the kernels and makes the inputs."""
    function = getattr(avi, case.partition(":")[0])
    call(function, inputs)
    clear_cache()
    return timeit.timeit(lambda: call(function, inputs), number=1)


def main(only: str = "") -> None:
    cases = {case: call for names, call in CALLS.items() for case in names.split()}
    public = {name for name in avi.__all__ if inspect.isfunction(getattr(avi, name))}
    if untimed := public - set(cases):
        raise AssertionError(f"there is no call of {sorted(untimed)}")
    print("| Function | Small, ms | Large, ms |\n|---|--:|--:|")
    for case in sorted(case for case in cases if only in case):
        small, large = (1e3 * seconds(case, cases[case], inputs) for inputs in (SMALL, LARGE))
        print(f"| {case} | {small:.1f} | {large:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
