"""The points at which a Lyapunov search starts. Lengths are shares of the width of U."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Mask
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.regions import Shape, depth, edge_points, onto_edge, scatter
from avi_lib.search.scope import describe_resolution, format_box
from avi_lib.seed import probe_rng

NODES = {1: 513, 2: 33, 3: 11, 4: 7}  # on each axis. More dimensions are not sampled
DRAWS = 2000
ZONE_DRAWS = 400
MARGIN = 1e-4  # closer to Lambda than this share of its size, nothing is judged
FAR_DISTANCES = (0.3, 1e1), (1e1, 1e2), (1e2, 1e4), (1e4, 1e6)
EDGE_OFFSET = 1e-6  # how far inside an open U its outermost points lie


class Zone(NamedTuple):
    """Starting points, and the distances from Lambda between which a search from them stays."""

    points: Floats
    low: float
    high: float


class Sample:
    """A grid, random points, the boundary of U, and points at all distances from Lambda."""

    def __init__(self, Lambda: Shape, U: Shape, form: str) -> None:
        self.Lambda = Lambda
        self.U = U
        self.form = form
        self.width = np.ptp(U.bounds, axis=0)
        self.centre = np.mean(Lambda.bounds, axis=0)
        self.size = float((np.ptp(Lambda.bounds, axis=0) / self.width).max())  # of Lambda
        self.rounding = float((np.spacing(np.abs(U.bounds)) / self.width).max())
        self.margin = max(MARGIN * min(self.size or 1, 1), 1e-6, 4096 * self.rounding)

    @cached_property
    def drawn(self) -> Floats:
        return scatter(self.U, DRAWS)

    @cached_property
    def probes(self) -> Floats:
        """Points of U and far beyond it, among which a function that is not constant varies."""
        beyond = self.centre + np.geomspace(2, 1e6, 16)[:, None] * (self.drawn[:16] - self.centre)
        return np.vstack([self.drawn[:64], beyond])

    @cached_property
    def edge(self) -> Floats:
        return edge_points(self.U, 256)

    @cached_property
    def core(self) -> Floats:
        """Points of Lambda."""
        if not isinstance(self.Lambda, ConvexSet):
            return np.vstack([edge_points(self.Lambda, 128), scatter(self.Lambda, 128)])
        rng = probe_rng(2)
        tips = self.Lambda.peak(rng.normal(size=(128, self.U.dim)))
        return np.vstack([tips, tips + rng.random((128, 1)) * (tips[::-1] - tips)])

    def measure_distance(self, X: Floats) -> Floats:
        """Return about how far each point is from Lambda."""
        if not self.size:
            return np.asarray(np.linalg.norm((X - self.centre) / self.width, axis=-1))
        distance = depth(self.Lambda, X, self.width)
        if not isinstance(self.Lambda, ConvexSet):  # the estimate explodes where its level is flat
            far = distance > 0.1
            offsets = (X[far, None] - self.core) / self.width
            distance[far] = np.linalg.norm(offsets, axis=2).min(axis=1)
        return distance

    def is_in_domain(self, X: Floats) -> Mask:
        """Return where the condition speaks: in U, in its closure, or everywhere."""
        if self.form == "A3c":
            return np.isfinite(X).all(axis=-1)
        tolerance = max(EDGE_OFFSET / 10, 8 * self.rounding)
        return depth(self.U, X, self.width) < (-tolerance if self.form == "A3a" else tolerance)

    def project(self, X: Floats) -> Floats:
        """Move points that are outside U, or too near Lambda, to the nearest ones that count."""
        X = X.copy()
        outside = ~self.is_in_domain(X)
        offset = -max(EDGE_OFFSET, 32 * self.rounding) * (self.form == "A3a")
        X[outside] = onto_edge(self.U, X[outside], self.width, offset)
        if self.size:
            near = self.measure_distance(X) < self.margin
            X[near] = onto_edge(self.Lambda, X[near], self.width, 1.5 * self.margin)
        return X

    def draw_shell(self, low: float, high: float) -> Floats:
        """Draw points in all directions from Lambda's centre, at log-uniform distances."""
        offsets = probe_rng(3).normal(size=(ZONE_DRAWS, self.U.dim))
        offsets *= (np.geomspace(low, high, ZONE_DRAWS) / np.linalg.norm(offsets, axis=1))[:, None]
        points: Floats = self.centre + self.width * offsets
        return points

    @cached_property
    def main_zones(self) -> list[Zone]:
        """The whole of U, and the points that close in on Lambda."""
        axes = np.linspace(*self.U.bounds, NODES[self.U.dim]).T
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, self.U.dim)
        whole = np.vstack([self.drawn, grid, self.project(self.edge)])
        if self.size:
            hugging = onto_edge(self.Lambda, self.drawn[:512], self.width, 1.5 * self.margin)
            shares = self.margin ** probe_rng(3).random((256, 1))
            hugging[:256] += shares * (self.drawn[:256] - hugging[:256])
            tips = self.core[:128] - self.centre  # a polytope tends to fail first at a vertex
            corners = self.project(self.centre + tips * (1 + 4 * self.margin / self.size))
            hugging = np.vstack([hugging, np.unique(corners, axis=0)])
        else:
            hugging = self.draw_shell(self.margin, 0.1)
        return [Zone(points, self.margin, 10) for points in (whole, hugging)]

    @cached_property
    def far_zones(self) -> list[Zone]:
        """Under (A3c), shells beyond U, from the nearest to the farthest."""
        distances = FAR_DISTANCES if self.form == "A3c" else ()
        return [Zone(self.draw_shell(low, high), self.margin, high) for low, high in distances]

    @cached_property
    def near_zones(self) -> list[Zone]:
        """Under (A3c) U sets no length scale, so a single point is approached more closely."""
        low = max(1e-9, 1e-7 * float(np.abs(self.centre / self.width).max()))
        if self.form != "A3c" or self.size or low >= self.margin:
            return []
        return [Zone(self.draw_shell(low, self.margin), low, 1)]

    def is_in_zone(self, X: Floats, zone: Zone) -> Mask:
        distance = self.measure_distance(X)
        return (distance >= zone.low) & (distance <= zone.high) & self.is_in_domain(X)

    def find_obstacle(self) -> str:
        """Return why sampling would say too little, or ""."""
        if self.U.dim not in NODES:
            return f"{self.U.dim} dimensions are too many to sample. The limit is {max(NODES)}."
        if self.margin > 0.01:
            return "U is too small for the rounding of its coordinates. Move it nearer to 0."
        if len(self.drawn) < DRAWS or not len(self.core) or not len(self.edge):
            return "The sets fill too little of their boxes to be sampled."
        return ""

    def describe_scope(self, low: float = 0.0, high: float = 0.0) -> str:
        """State the scope of a search between these distances from Lambda, or else within U."""
        box, scale = format_box(*self.U.bounds), self.width.max()
        region = box if self.form == "A3c" else f"U, which spans {box},"
        scope = (
            f"No counterexample found in {region} farther than {(low or self.margin) * scale:.1g} "
            f"from Λ. {describe_resolution(DRAWS, 'that set')}"
        )
        return scope + f" Sparser points reach a distance of {high * scale:.1g}." * bool(high)
