"""Built-in errors and noise. Each parameter is one number, or one for each state."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, finite_array, frozen, number
from avi_lib.compiled import kernel


class Disturbance(ABC):
    """An error or a noise that can be drawn for a whole block of steps in advance."""

    grows = False  # the loop multiplies the draw by 1 + |J(s)|
    varies = True  # if not, one draw serves every block

    @abstractmethod
    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        """Fill out[step, state, path] for the steps at ODE times `t`."""

    @property
    @abstractmethod
    def reach(self) -> Floats:
        """The limsup of the absolute value, almost surely, by state. It may be infinite."""

    @property
    def extremes(self) -> Floats:
        """Rows of absolute values. In any weighted norm, the largest is the limsup of the norm."""
        return self.reach[None]

    @property
    @abstractmethod
    def centred(self) -> bool:
        """Whether the mean given the past is zero."""

    @property
    def variance(self) -> Floats:
        """By state, before any growth with J."""
        return np.zeros(1)

    def compute_variance(self, J: Floats) -> Floats:
        """Return the variance at each entry of J[step, state, path]."""
        variance: Floats = self.variance[:, None] * (1 + self.grows * np.abs(J)) ** 2
        return variance

    def __repr__(self) -> str:
        values = (f"{name}={np.squeeze(value).tolist()}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(values)})"


def _vector(value: ArrayLike, name: str, low: float = -np.inf) -> Floats:
    vector = np.atleast_1d(finite_array(value, name))
    if vector.ndim > 1 or not vector.size:
        raise ValueError(f"{name} has shape {vector.shape}; it must be a number or a vector")
    if vector.min() < low:
        raise ValueError(f"{name} holds {vector.min()}; it must be at least {low:g}")
    return frozen(vector)


@kernel()
def _normal(rng: Generator, sd: Floats, out: Floats) -> None:
    for k in range(out.shape[0]):
        for s in range(out.shape[1]):
            scale = sd[s % len(sd)]
            for i in range(out.shape[2]):
                out[k, s, i] = scale * rng.standard_normal()


def _uniform(rng: Generator, radius: Floats, out: Floats) -> None:
    rng.random(out=out)
    out -= 0.5
    out *= 2 * radius[:, None]


class ConstantError(Disturbance):
    """The same error at every step. Passing the value itself as ``error=`` means this."""

    varies = False

    def __init__(self, value: ArrayLike) -> None:
        self.value = _vector(value, "the value of the error")

    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        out[:] = self.value[:, None]

    @property
    def reach(self) -> Floats:
        return np.abs(self.value)

    @property
    def centred(self) -> bool:
        return not self.value.any()


class SwitchingError(Disturbance):
    """Errors that take turns, each for a stretch of ODE time.

    Args:
        values: The errors, in order. Each is a number or a vector.
        duration: How long each lasts: one number, or one for each value.
        growth: Each round of turns lasts this many times as long as the one before.

    Example:
        >>> SwitchingError([1, -1], duration=2).at([0, 1.9, 2, 4]).ravel()
        array([ 1.,  1., -1.,  1.])
    """

    def __init__(self, values: ArrayLike, duration: ArrayLike, growth: float = 1.0) -> None:
        table = finite_array(values, "values")
        if table.ndim not in (1, 2) or not table.size:
            raise ValueError(f"values has shape {table.shape}; it must list numbers or vectors")
        lengths = _vector(duration, "duration")
        if len(lengths) not in (1, len(table)) or lengths.min() <= 0:
            raise ValueError(f"duration must be one positive number, or {len(table)} of them")
        self.values = frozen(table.reshape(len(table), -1))
        self.duration = np.broadcast_to(lengths, len(table))
        self.growth = number(growth, "growth", low=1)

    def at(self, t: ArrayLike) -> Floats:
        """The error at each ODE time, one a row."""
        ends, rate = np.cumsum(self.duration), self.growth - 1
        rounds = finite_array(t, "t") / ends[-1]
        if rate:  # invert t = (growth**rounds - 1) / rate, which is exact where rounds begin
            stretch = self.growth ** np.floor(np.log1p(rate * rounds) / np.log(self.growth))
            phase = (rounds - (stretch - 1) / rate) / stretch * ends[-1]
        else:
            phase = np.mod(t, ends[-1])
        errors: Floats = self.values[np.searchsorted(ends[:-1], phase, side="right")]
        return errors

    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        out[:] = self.at(t)[..., None]

    @property
    def reach(self) -> Floats:
        largest: Floats = self.extremes.max(axis=0)
        return largest

    @property
    def extremes(self) -> Floats:
        return np.abs(self.values)

    @property
    def centred(self) -> bool:
        return not self.values.any()


class RandomError(Disturbance):
    """Independent errors, uniform within `radius` of `centre`."""

    def __init__(self, radius: ArrayLike, centre: ArrayLike = 0.0) -> None:
        self.radius, self.centre = _vector(radius, "radius", low=0), _vector(centre, "centre")
        if len({1, len(self.radius), len(self.centre)}) > 2:
            raise ValueError("radius and centre have different lengths")

    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        _uniform(rng, self.radius, out)
        out += self.centre[:, None]

    @property
    def reach(self) -> Floats:
        return np.abs(self.centre) + self.radius

    @property
    def variance(self) -> Floats:
        return self.radius**2 / 3

    @property
    def centred(self) -> bool:
        return not self.centre.any()


class BoundedNoise(Disturbance):
    """Independent noise, uniform on [-bound, bound]."""

    centred = True

    def __init__(self, bound: ArrayLike) -> None:
        self.bound = _vector(bound, "bound", low=0)

    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        _uniform(rng, self.bound, out)

    @property
    def reach(self) -> Floats:
        return self.bound

    @property
    def variance(self) -> Floats:
        return self.bound**2 / 3


class GaussianNoise(Disturbance):
    """Independent normal noise with mean zero and standard deviation `sd`."""

    centred = True

    def __init__(self, sd: ArrayLike) -> None:
        self.sd = _vector(sd, "sd", low=0)

    def draw(self, t: Floats, rng: Generator, out: Floats) -> None:
        _normal(rng, self.sd, out)

    @property
    def reach(self) -> Floats:
        return np.where(self.sd > 0, np.inf, 0.0)

    @property
    def variance(self) -> Floats:
        return self.sd**2


class GrowingNoise(GaussianNoise):
    """Normal noise with standard deviation ``sd * (1 + |J(s)|)``: the growth that (AV5) allows."""

    grows = True
