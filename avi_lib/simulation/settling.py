"""The one rule that says whether a run is too short to show anything about its limit."""

import math

SETTLING_TIME = 10  # in time constants: the initial error has then shrunk by exp(-10)
MIN_CONTRACTION = 4  # a run that shrinks its initial error by this factor could have failed


def explain_short_run(
    time_constants: float,
    allowance: float = 0.0,
    slack: float = math.inf,
    initial_error: float = 0.0,
) -> str:
    """Return why a run could pass even if its limit were wrong, or "" if it could not.

    Args:
        time_constants: The ODE time times the rate of contraction, such as (1 - α) t.
        allowance: What the check adds to the limit because the run is finite.
        slack: The largest allowance that the caller accepts.
        initial_error: The distance of the start from the limit. If it is far above the allowance,
            the run has shown its contraction, and needs no minimum time.
    """
    has_contracted = initial_error >= MIN_CONTRACTION * allowance and initial_error > 0
    if not (time_constants >= SETTLING_TIME or has_contracted):
        return (
            f"The run is too short: it lasts {time_constants:.3g} time constants, "
            f"and needs {SETTLING_TIME}."
        )
    if not allowance <= slack:
        return f"The run is too short: it needs an allowance of {allowance:.3g} > {slack:.3g}."
    return ""
