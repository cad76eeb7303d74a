"""Models, runs of approximate value iteration, and checks of the book's theorems.

Each public name is imported when it is first used.
"""

lazy from avi_lib import examples
lazy from avi_lib import homework as homework
lazy from avi_lib import plots as plots
lazy from avi_lib.geometry.candidates import DistanceTo
lazy from avi_lib.geometry.convex import ConvexSet
lazy from avi_lib.geometry.inclusion import (
    InnerApproximation,
    attractor,
    equilibria,
    reachable,
    solution,
)
lazy from avi_lib.geometry.maps import AffineMap, IntervalMap, PerturbedMap, SetValuedMap
lazy from avi_lib.geometry.metric import diameter, excess, hausdorff
lazy from avi_lib.geometry.norms import Norm, max_norm, p_norm
lazy from avi_lib.geometry.recipe import LyapunovRecipe
lazy from avi_lib.geometry.regions import sublevel
lazy from avi_lib.geometry.shapes import Ball, Box, Polytope
lazy from avi_lib.models.abstract import AbstractDP, IntervalDP
lazy from avi_lib.models.bellman import bellman, q_factors
lazy from avi_lib.models.contraction import Contraction, ImproperPolicyError, contraction
lazy from avi_lib.models.csv_model import read_mdp
lazy from avi_lib.models.greedy import greedy
lazy from avi_lib.models.iteration import PrecisionError
lazy from avi_lib.models.mdp import MDP
lazy from avi_lib.models.mean_operator import MeanOperator
lazy from avi_lib.models.q_operator import QFactors
lazy from avi_lib.models.solve import Solution, solve
lazy from avi_lib.seed import SEED
lazy from avi_lib.simulation.callbacks import CallbackError, Step
lazy from avi_lib.simulation.disturbances import (
    BoundedNoise,
    ConstantError,
    GaussianNoise,
    GrowingNoise,
    RandomError,
    SwitchingError,
)
lazy from avi_lib.simulation.estimators import Regressor, ReplayNetwork
lazy from avi_lib.simulation.fixed_point import fixed_point_iteration
lazy from avi_lib.simulation.linear import linear_stochastic_approximation, linear_td
lazy from avi_lib.simulation.linear_fits import Aggregation, LeastSquares
lazy from avi_lib.simulation.observers import Block
lazy from avi_lib.simulation.projective import Coupled, Projection, projective_scheme
lazy from avi_lib.simulation.record import Run
lazy from avi_lib.simulation.sampling import Sampling
lazy from avi_lib.simulation.set_valued import perturbed_bellman, set_valued_iteration
lazy from avi_lib.simulation.step_sizes import n
lazy from avi_lib.simulation.tabular import q_learning, td
lazy from avi_lib.simulation.trace import Trace, trace
lazy from avi_lib.simulation.value_iteration import approximate_value_iteration
lazy from avi_lib.simulation.walks import Transitions
lazy from avi_lib.source import Source
lazy from avi_lib.theorems.abstract_dp import check_abstract_dp
lazy from avi_lib.theorems.contraction import check_contraction, check_decay
lazy from avi_lib.theorems.error_bound import check_error_bound
lazy from avi_lib.theorems.fixed_point_assumptions import check_fixed_point_assumptions
lazy from avi_lib.theorems.fixed_points import check_fixed_point_bound, check_limit_points
lazy from avi_lib.theorems.greedy_loss import check_greedy_loss
lazy from avi_lib.theorems.identities import check_at_most, check_identity
lazy from avi_lib.theorems.limit_set import Orbit, check_convergence, check_equilibrium, t
lazy from avi_lib.theorems.lyapunov.conditions import check_lyapunov
lazy from avi_lib.theorems.lyapunov.level_sets import check_level_sets
lazy from avi_lib.theorems.marchaud import check_marchaud
lazy from avi_lib.theorems.mean_field import MeanField, mean_field, td_mean_field
lazy from avi_lib.theorems.measured_errors import FitVerdict, check_fit
lazy from avi_lib.theorems.noise_sum import check_noise_sum
lazy from avi_lib.theorems.ode_method import check_linear_td, check_ode_method
lazy from avi_lib.theorems.p_norm_bound import check_p_norm_bound, norm_constant, p_norm_modulus
lazy from avi_lib.theorems.projective import (
    check_gap,
    check_projections_stop,
    check_spacing,
    check_stability,
)
lazy from avi_lib.theorems.pseudo_contraction import check_pseudo_contraction
lazy from avi_lib.theorems.pseudo_gradient import Conclusions, check_pseudo_gradient
lazy from avi_lib.theorems.recipe import check_recipe
lazy from avi_lib.theorems.report.assess import report
lazy from avi_lib.theorems.report.result import Report
lazy from avi_lib.theorems.residual_bound import (
    affine_residual_bound,
    check_residual_bound,
    residual_bound,
)
lazy from avi_lib.theorems.sampling_limit import check_sampling
lazy from avi_lib.theorems.stable_fit import check_stable_fit
lazy from avi_lib.theorems.step_condition import check_av4
lazy from avi_lib.theorems.tabular import check_q_learning, check_td
lazy from avi_lib.theorems.tracking import check_interpolation, check_tracking, shadow
lazy from avi_lib.theorems.trial import error_radius
lazy from avi_lib.theorems.worst_case import WorstCase, worst_errors
lazy from avi_lib.verdict import Claim, Verdict

__version__ = "0.2.0"

__all__ = [
    "MDP",
    "SEED",
    "AbstractDP",
    "AffineMap",
    "Aggregation",
    "Ball",
    "Block",
    "BoundedNoise",
    "Box",
    "CallbackError",
    "Claim",
    "Conclusions",
    "ConstantError",
    "Contraction",
    "ConvexSet",
    "Coupled",
    "DistanceTo",
    "FitVerdict",
    "GaussianNoise",
    "GrowingNoise",
    "ImproperPolicyError",
    "InnerApproximation",
    "IntervalDP",
    "IntervalMap",
    "LeastSquares",
    "LyapunovRecipe",
    "MeanField",
    "MeanOperator",
    "Norm",
    "Orbit",
    "PerturbedMap",
    "Polytope",
    "PrecisionError",
    "Projection",
    "QFactors",
    "RandomError",
    "Regressor",
    "ReplayNetwork",
    "Report",
    "Run",
    "Sampling",
    "SetValuedMap",
    "Solution",
    "Source",
    "Step",
    "SwitchingError",
    "Trace",
    "Transitions",
    "Verdict",
    "WorstCase",
    "affine_residual_bound",
    "approximate_value_iteration",
    "attractor",
    "bellman",
    "check_abstract_dp",
    "check_at_most",
    "check_av4",
    "check_contraction",
    "check_convergence",
    "check_decay",
    "check_equilibrium",
    "check_error_bound",
    "check_fit",
    "check_fixed_point_assumptions",
    "check_fixed_point_bound",
    "check_gap",
    "check_greedy_loss",
    "check_identity",
    "check_interpolation",
    "check_level_sets",
    "check_limit_points",
    "check_linear_td",
    "check_lyapunov",
    "check_marchaud",
    "check_noise_sum",
    "check_ode_method",
    "check_p_norm_bound",
    "check_projections_stop",
    "check_pseudo_contraction",
    "check_pseudo_gradient",
    "check_q_learning",
    "check_recipe",
    "check_residual_bound",
    "check_sampling",
    "check_spacing",
    "check_stability",
    "check_stable_fit",
    "check_td",
    "check_tracking",
    "contraction",
    "diameter",
    "equilibria",
    "error_radius",
    "examples",
    "excess",
    "fixed_point_iteration",
    "greedy",
    "hausdorff",
    "linear_stochastic_approximation",
    "linear_td",
    "max_norm",
    "mean_field",
    "n",
    "norm_constant",
    "p_norm",
    "p_norm_modulus",
    "perturbed_bellman",
    "projective_scheme",
    "q_factors",
    "q_learning",
    "reachable",
    "read_mdp",
    "report",
    "residual_bound",
    "set_valued_iteration",
    "shadow",
    "solution",
    "solve",
    "sublevel",
    "t",
    "td",
    "td_mean_field",
    "trace",
    "worst_errors",
]
