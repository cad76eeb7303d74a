"""The figure of a `Report`. This is imported only when the figure is asked for."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avi_lib.arrays import Floats
from avi_lib.plots import BLUE, GREEN, RED, STYLE
lazy from avi_lib.theorems.report.result import Report

LARGEST = 1e100  # Matplotlib's own arithmetic overflows before the floats do


def _drawable(values: Floats) -> Floats:
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _sizes(ax: Axes, report: Report) -> None:
    series, lost = report.verdict.series, report.run.overflowed.any()
    distance = _drawable(series["distance"])
    error = np.where(np.isnan(distance), np.nan, _drawable(series["error"]))
    ax.plot(series["time"], distance, color=BLUE, label="distance to $J^*$")
    if (error > 0).any():
        ax.plot(series["time"], error, color=RED, linewidth=1, label="error")
    if report.distance_bound:
        label = report.bound_label
        ax.axhline(report.distance_bound, color="black", linestyle="--", linewidth=1, label=label)
    if not lost:
        ax.axvspan(series["time"][-1] / 2, series["time"][-1], color="0.93", zorder=0)
    if (distance > 0).any():
        ax.set_yscale("log", nonpositive="mask")
    ax.set(xlabel="ODE time $t_n$", ylabel="size", title="Errors and distance")


def _state(ax: Axes, report: Report, state: int, path: int) -> None:
    run, optimum = report.run, report.solution.values[state]
    values = _drawable(run.iterates[path, :, state])
    ax.plot(run.times, values, color=GREEN, linewidth=1, label="$J_n$")
    ax.axhline(optimum, color="black", linestyle=":", linewidth=1, label="$J^*$")
    label = str(report.solution.mdp.states[state])
    label = label if len(label) <= 24 else f"{label[:23]}…"
    ax.set_title(f"State {label}: {report.motion}", parse_math=False, usetex=False)
    ax.set(xlabel="ODE time $t_n$", ylabel="value")


def draw(report: Report, restless: tuple[int, int]) -> Figure:
    """The sizes on the left, and on the right one state on one path."""
    with plt.style.context(STYLE):
        figure, (left, right) = plt.subplots(1, 2)
        _sizes(left, report)
        _state(right, report, *restless)
        figure.legend(loc="outside lower center", ncols=5, columnspacing=1.2)
    return figure
