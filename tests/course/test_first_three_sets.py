"""Sets 1 to 3 accept other right answers, and refuse plausible wrong ones and copied ones."""

from functools import cache
from pathlib import Path
from textwrap import dedent

import nbformat
import numpy as np
import pytest

import avi_lib as avi
from avi_lib.homework import Instances

SOURCE = Path(__file__).parents[2] / "assignments" / "source"
SETS = BELLMAN, LEARNING, LYAPUNOV = "ps1-bellman", "ps2-learning", "ps3-lyapunov"
SEED = 1


@cache
def cells(name):
    """The source of each code cell, by its id."""
    notebook = nbformat.read(SOURCE / name / f"{name}.ipynb", 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return {cell.metadata.nbgrader.grade_id: cell.source for cell in code}


@cache
def solved(name, seed):
    """The names that a student with the model answers has defined."""
    scope = {"work": Instances(seed, hidden=seed + 1)}
    for label, source in cells(name).items():
        if label != "seed" and not label.endswith(("-test", "-compare")):
            exec(source, scope)
    return scope


def failures(name, question, answer="", seed=SEED, **copied):
    """The question's tests that fail, once this answer has replaced the model one."""
    scope, failed = solved(name, seed) | copied, []
    exec(dedent(answer), scope)
    for label, source in cells(name).items():
        if label.startswith(f"{question}-") and label.endswith("-test"):
            try:
                exec(source, scope)
            except AssertionError:
                failed.append(label.removeprefix(f"{question}-").removesuffix("-test"))
    return failed


def edited(name, label, old, new):
    """A model answer with one change."""
    assert old in cells(name)[label]
    return name, label.partition("-")[0], cells(name)[label].replace(old, new)


RIGHT = [
    edited(
        BELLMAN, "q1-answer", "(R[s] + gamma * P[s] @ J).max()", "(R + gamma * P @ J).max(1)[s]"
    ),
    edited(
        BELLMAN,
        "q3-answer",
        "(R + gamma * P @ J).argmax(axis=1)",
        "R.shape[1] - 1 - (R + gamma * P @ J)[:, ::-1].argmax(axis=1)",
    ),
    (
        BELLMAN,
        "q4",
        """
        from scipy.optimize import linprog
        rows = (maze.P - maze.target * np.eye(12)[:, None]).reshape(24, 12)
        top = 1 + 1.01 * (weights.max() - 1)
        weights = list(7 * linprog(-np.ones(12), rows, np.zeros(24), bounds=(1, top)).x)""",
    ),
    edited(BELLMAN, "q5-answer", "for s in waiting", "for s in waiting[::-1]"),
    (
        BELLMAN,
        "q6",
        """
        later = 1 / (pull * (avi.n - switch) + 1 / q6.cap)
        schedule = sympy.Piecewise((q6.cap, avi.n < switch), (later, True))""",
    ),
    (
        BELLMAN,
        "q7",
        "gap_variance = float(f'{gap_variance:.4g}')",
    ),
    edited(BELLMAN, "q7-measure", "n_paths=4000", "n_paths=5000, seed=3"),
    edited(
        LEARNING, "q1-answer", "Q[i, next_state].argmax()", "-1 - Q[i, next_state, ::-1].argmax()"
    ),
    (LEARNING, "q2", "single_limit, double_limit = round(single_limit, 3), round(double_limit, 3)"),
    edited(LEARNING, "q2-measure", '"n_steps": 1000', '"n_steps": 1501, "seed": 3'),
    edited(LEARNING, "q3-answer", "return w", "return list(w)"),
    edited(
        LEARNING,
        "q4-answer",
        "np.linalg.inv(identity - gamma * lam * P)",
        "sum(np.linalg.matrix_power(gamma * lam * P, k) for k in range(300))",
    ),
    (
        LEARNING,
        "q6",
        """
        moves = links * stationary / (stationary + stationary[:, None])
        moves *= q6.speed / moves.max()
        chain = moves + np.diag(1 - moves.sum(axis=1))""",
    ),
    edited(
        LEARNING,
        "q7-answer",
        "linprog(slope, A_eq=balance, b_eq=[0, 1], bounds=(0.02, 1))",
        "linprog(-slope, [slope], [q7.A / 2], balance, [0, 1], bounds=(0.03, 1))",
    ),
    (
        LYAPUNOV,
        "q1",
        """
        low, high = (round(end.item(), 3) for end in (Lambda.low - 5e-4, Lambda.high + 5e-4))
        Lambda, V = avi.Box(low, high), sympy.Max(low - x, 0) + 3 * sympy.Max(x - high, 0) ** 2""",
    ),
    (LYAPUNOV, "q3", "ellipse = (ellipse / 1.005).tolist()"),
    edited(LYAPUNOV, "q4-answer", "[[0, -1], [1, 0]]", "[[0, -3], [3, 0]]"),
    edited(LYAPUNOV, "q5-answer", "np.arange(q5.corners)", "(np.arange(q5.corners) + 0.3)"),
    (
        LYAPUNOV,
        "q6",
        """
        def push(state, time):
            return 1 if np.sin(q6.omega * np.sqrt(1 - q6.zeta**2) * time) >= 0 else -1""",
    ),
    (LYAPUNOV, "q7", "durations = list(1.01 * durations)"),
]

WRONG = [
    (*edited(BELLMAN, "q1-answer", "in order", "in np.argsort(order)"), ["test"]),
    (*edited(BELLMAN, "q1-answer", "np.array(J", "np.asarray(J"), ["test"]),
    (
        *edited(
            BELLMAN,
            "q1-answer",
            "(R[s] + gamma * P[s] @ J).max()",
            "avi.bellman(avi.MDP(P, R, gamma), J)[s]",
        ),
        ["test"],
    ),
    (
        *edited(BELLMAN, "q3-answer", "gamma / (1 - gamma)", "1 / (1 - gamma)"),
        ["values"],
    ),
    (*edited(BELLMAN, "q3-answer", "R + gamma * P @ J", "R + P @ J"), ["policy"]),
    (BELLMAN, "q4", "weights = maze.times", ["better", "best"]),
    (BELLMAN, "q4", "weights = np.ones(12)", ["better", "best"]),
    (BELLMAN, "q4", "weights = maze.times + maze.times.max() / 2", ["best"]),
    (BELLMAN, "q5", "room_order = room_order[:1] + room_order[:0:-1]", ["test"]),
    (BELLMAN, "q6", "schedule = sympy.Min(q6.cap, 1 / (1 + pull * avi.n))", ["good", "best"]),
    (BELLMAN, "q6", "schedule = 1 / (1 + pull * avi.n)", ["good", "best"]),
    (BELLMAN, "q6", "schedule = sympy.Max(schedule, 1e-6)", ["good", "best"]),
    (*edited(BELLMAN, "q7-predict", "(2 - q7.step * pull)", "2"), ["predict"]),
    (*edited(BELLMAN, "q7-measure", "step_size=step", "step_size=2 * step"), ["measure"]),
    (
        *edited(
            LEARNING, "q1-answer", "Q[i, next_state].argmax()", "Q[:, next_state].sum(0).argmax()"
        ),
        ["test"],
    ),
    (
        *edited(LEARNING, "q1-answer", "step_size(visits[i, s, u])", "step_size(visits[0, s, u])"),
        ["test"],
    ),
    (LEARNING, "q2", "single_limit = q2.gamma * (q2.m + q2.c * q2.k / (q2.k + 1))", ["predict"]),
    (*edited(LEARNING, "q2-measure", "exploration=1, ", ""), ["measure"]),
    (*edited(LEARNING, "q2-measure", "step_size=0.5, ", ""), ["measure"]),
    (
        *edited(
            LEARNING, "q3-answer", "gamma * lam * z + X[s]", "np.maximum(gamma * lam * z, X[s])"
        ),
        ["test"],
    ),
    (*edited(LEARNING, "q3-answer", "if ends:", "if False:"), ["test"]),
    (*edited(LEARNING, "q4-answer", "traces @ r", "(X.T * d) @ r"), ["test"]),
    (
        LEARNING,
        "q6",
        "chain = np.eye(3) + q6.speed * (links - np.diag([1, 2, 1]))",
        ["unstable", "best"],
    ),
    (LEARNING, "q6", "chain = [stationary] * 3", ["unstable", "best"]),
    (LEARNING, "q7", "behavior = q7.policy", ["test"]),
    (
        LYAPUNOV,
        "q1",
        "Lambda = avi.Box(U.low + 0.01, U.high - 0.01); V = avi.DistanceTo(Lambda)",
        ["attractor", "basin"],
    ),
    (LYAPUNOV, "q1", "U = avi.Box(Lambda.low - 0.1, Lambda.high + 0.1)", ["basin"]),
    (LYAPUNOV, "q1", "V = (x - q1.c) ** 2", ["attractor", "basin"]),
    (LYAPUNOV, "q3", "ellipse = ellipse / 100", ["good", "best"]),
    (LYAPUNOV, "q3", "ellipse = ellipse / 1.1", ["best"]),
    (LYAPUNOV, "q3", "ellipse = ellipse * 1.01", ["good", "best"]),
    (*edited(LYAPUNOV, "q4-answer", "(normals @ pushes.T)", "abs(normals @ pushes.T)"), ["test"]),
    (*edited(LYAPUNOV, "q4-answer", "normals @ A *", "normals @ A.T *"), ["test"]),
    (LYAPUNOV, "q5", "polygon = 100 * polygon", ["test"]),
    (LYAPUNOV, "q5", "polygon = 0.9 * polygon", ["test"]),
    (LYAPUNOV, "q5", "polygon = 100 * np.column_stack([np.cos(turns), np.sin(turns)])", ["test"]),
    (LYAPUNOV, "q6", "furthest = q6.epsilon / q6.omega**2 / (2 * q6.zeta)", ["predict"]),
    (LYAPUNOV, "q6", "def push(state, time): return 1 if state[0] >= 0 else -1", ["measure"]),
    (LYAPUNOV, "q7", "durations = quarters / 100", ["grows", "best"]),
    (LYAPUNOV, "q7", "durations = 1.1 * quarters", ["best"]),
]

OWN = [
    (BELLMAN, "q4", ["weights"], "best"),
    (BELLMAN, "q5", ["room_order"], "test"),
    (BELLMAN, "q6", ["schedule"], "best"),
    (BELLMAN, "q7", ["gap_variance", "level_variance"], "predict"),
    (LEARNING, "q2", ["single_limit", "double_limit"], "predict"),
    (LEARNING, "q6", ["chain"], "best"),
    (LEARNING, "q7", ["behavior"], "test"),
    (LYAPUNOV, "q1", ["V", "Lambda", "U"], "attractor"),
    (LYAPUNOV, "q3", ["ellipse"], "best"),
    (LYAPUNOV, "q5", ["polygon"], "test"),
    (LYAPUNOV, "q6", ["furthest"], "predict"),
    (LYAPUNOV, "q7", ["durations"], "best"),
]


def names(cases):
    return [f"{name}-{question}" for name, question, *_ in cases]


@pytest.mark.parametrize(("name", "question", "answer"), RIGHT, ids=names(RIGHT))
def test_another_right_answer_gets_every_mark(name, question, answer):
    assert failures(name, question, answer) == []


@pytest.mark.parametrize(("name", "question", "answer", "lost"), WRONG, ids=names(WRONG))
def test_a_wrong_answer_loses_just_the_marks_it_should(name, question, answer, lost):
    assert failures(name, question, answer) == lost


@pytest.mark.parametrize(("name", "question", "answers", "lost"), OWN, ids=names(OWN))
def test_another_students_answer_fails(name, question, answers, lost):
    copied = {answer: solved(name, SEED + 1)[answer] for answer in answers}
    assert lost in failures(name, question, **copied)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(vertices, following))", "(vertices, vertices))"),
        ("(vertices, following))", "(following, following))"),
        ("normals @ A *", "normals @ A.T *"),
        ("(normals @ pushes.T)", "abs(normals @ pushes.T)"),
        ("(following - vertices) @ [[0, -1], [1, 0]]", "following + vertices"),
    ],
)
def test_visible_test_of_least_scale_catches_common_mistakes(old, new):
    scope = dict(solved(LYAPUNOV, SEED))
    exec(edited(LYAPUNOV, "q4-answer", old, new)[2], scope)
    with pytest.raises(AssertionError):
        exec(cells(LYAPUNOV)["q4-test"].partition("# BEGIN HIDDEN TESTS")[0], scope)


def test_least_scale_agrees_with_the_librarys_exact_check_of_a_box():
    A, pushes = np.array([[-1, 0.3], [-0.6, -2]]), np.array([[1, 0.5], [-0.4, 1], [-0.2, -1]])
    H, low, high = (
        avi.AffineMap(A, spread=avi.Polytope(pushes)),
        np.array([-1, -2]),
        np.array([3, 1]),
    )
    r = solved(LYAPUNOV, SEED)["least_scale"](np.array([low, [3, -2], high, [-1, 1]]), A, pushes)
    for factor, outcome in [(0.999, "refuted"), (1.001, "holds")]:
        U = avi.Box(factor * r * low, factor * r * high)
        invariant = avi.check_lyapunov(H, avi.Norm(np.inf), [0, 0], U).clauses[1]
        assert (invariant.outcome, invariant.evidence) == (outcome, "exact")
