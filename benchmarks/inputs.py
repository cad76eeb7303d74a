"""A small and a large input for every public function."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

import avi_lib as avi
from benchmarks import problems

NOISE = avi.GaussianNoise(0.5)


@dataclass
class Inputs:
    """Each input is made when it is first used, so that making it is not timed."""

    states: int  # of a model that is solved or analysed
    simulated: int  # states of a model that is simulated
    dim: int  # of an inclusion
    n_paths: int
    n_steps: int

    def __post_init__(self) -> None:
        rng, d = np.random.default_rng(7), self.dim
        self.run = {"n_paths": self.n_paths, "n_steps": self.n_steps}
        self.noisy = self.run | {"noise": NOISE}
        self.J, self.weights = rng.random(self.states), np.full(self.states, 1 / self.states)
        self.X = problems.features(self.simulated)
        self.groups = avi.Aggregation(np.arange(self.simulated) // 5)
        self.disc, self.start = avi.Ball(np.zeros(d), 1), np.full(d, 2.0)
        turn = rng.normal(size=(d, d)) / 2
        self.spiral = avi.AffineMap(turn - turn.T - np.eye(d), spread=self.disc)
        self.cubic = avi.PerturbedMap(lambda x: -x - np.tanh(x) ** 3, self.disc, vectorized=True)
        self.halving = avi.AffineMap(np.eye(d) / 2, spread=self.disc)
        self.V, self.U = avi.DistanceTo(self.disc), avi.Ball(np.zeros(d), 5)
        self.fence = avi.Projection(avi.sublevel(self.V, 1), avi.sublevel(self.V, 2))
        self.shapes = [avi.Polytope(rng.normal(size=(5 * d * d, d))) for _ in range(2)]
        self.x = sympy.symbols(f"x:{d}")
        self.A, self.b = -1 - rng.random(self.simulated), rng.random(self.simulated)

    @cached_property
    def model(self) -> avi.MDP:
        return problems.garnet(self.states, 4).mdp(0.93)

    @cached_property
    def episodic(self) -> avi.MDP:
        P, R = problems.garnet(self.states, 4)
        R[0] = 0
        return avi.MDP(0.9 * P + 0.1 * problems.to_first_state(P), R, 1, terminal=[0])

    @cached_property
    def chain(self) -> avi.MDP:
        return problems.garnet(self.states, 1).mdp(0.93)

    @cached_property
    def mdp(self) -> avi.MDP:
        return problems.garnet(self.simulated, 4).mdp(0.8)

    @cached_property
    def walk(self) -> avi.MDP:
        return self.mdp.under(np.full((self.simulated, 4), 0.25))

    @cached_property
    def table(self) -> str:
        pair, p, to, r, _ = self.model.outcomes
        rows = zip(pair // 4, pair % 4, to, p, r, strict=True)
        lines = (",".join(map(str, row)) for row in rows)
        return "\n".join(["state,action,next_state,probability,reward", *lines])

    @cached_property
    def trace(self) -> Any:
        return avi.trace(self.spiral, self.start, "outward", **self.noisy)

    @cached_property
    def pair(self) -> Any:
        return avi.projective_scheme(self.spiral, self.start, self.fence, "outward", **self.noisy)

    @cached_property
    def recipe(self) -> Any:
        return avi.LyapunovRecipe(self.spiral, self.disc)

    @cached_property
    def orbit(self) -> Any:
        curve = sympy.Matrix([sympy.sin(avi.t) / (i + 1) for i in range(self.dim)])
        return avi.Orbit(sympy.eye(self.dim) / 2, curve, 2 * sympy.pi)

    @cached_property
    def abstract(self) -> Any:
        S = self.simulated // 5
        return avi.AbstractDP(lambda x, u, J: u + J[(x + u) % S] / 2, S, [1, 2], minimize=True)


SMALL = Inputs(states=10, simulated=10, dim=2, n_paths=4, n_steps=1000)
LARGE = Inputs(states=30_000, simulated=300, dim=4, n_paths=16, n_steps=10_000)
