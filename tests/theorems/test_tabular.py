from functools import partial

import numpy as np
import pytest
import sympy
from oracles import make_episodic

import avi_lib as avi
from avi_lib import n
from avi_lib.theorems.tabular import Q_LEARNING, check_table

FOREST = avi.examples.forest(0.5)
QUICK = {"n_steps": 20_000, "n_paths": 3}


def outcome_of_visits(mdp, **options):
    return avi.check_q_learning(mdp, n_steps=10, n_paths=1, **options).hypotheses[-1].outcome


@pytest.mark.parametrize("seed", range(12))
def test_the_envelope_is_never_crossed(seed):
    rng = np.random.default_rng(seed)
    available = np.column_stack([np.ones(5), rng.integers(2, size=(5, 2))])
    P, R = rng.dirichlet(np.ones(5), (5, 3)), rng.normal(size=(5, 3, 5)) * 10.0 ** (seed - 6)
    gamma, step_size = [0, 0.9, 1][seed % 3], [1, 1.5, 1 / (n + 1), 3 / (n + 1)][seed % 4]
    mdp = make_episodic(P, R, gamma, available=available, terminal=4, minimize=seed % 2 == 0)
    start = rng.normal(size=(3, 5, 3))
    verdict = avi.check_q_learning(mdp, step_size=step_size, start=start, **QUICK)
    assert (verdict.series["distance"] <= verdict.series["envelope"]).all()
    assert verdict.outcome != "refuted"


def test_a_learner_with_the_wrong_discount_is_refuted():
    def wrong(mdp, **options):
        return avi.q_learning(avi.examples.forest(0.51), **options)

    assert "leaves its envelope" in check_table(Q_LEARNING, FOREST, wrong, None, **QUICK).witness


def test_the_slack_decides_between_holds_and_inconclusive():
    check = partial(avi.check_td, FOREST, ["wait"] * 3, **QUICK)
    verdict = check().expect("holds")
    assert verdict.measured == pytest.approx(np.abs(verdict.run.final - [1.62, 3.42, 7.42]).max())
    check(slack=0.99 * verdict.bound).expect("inconclusive")


def test_visits_are_read_from_the_graph():
    one_way = avi.MDP([[0, 1], [0, 1]], [1, 1], 0.5)
    assert outcome_of_visits(one_way, exploring_starts=True) == "refuted"
    assert outcome_of_visits(avi.examples.gambler(6), exploration=0.1) == "holds"
    assert outcome_of_visits(FOREST, exploration=0) == "inconclusive"
    assert outcome_of_visits(FOREST, clock="global") == "holds"
    in_time = (1 + sympy.cos(sympy.pi * n)) / (n + 1)
    assert outcome_of_visits(FOREST, clock="global", step_size=in_time) == "inconclusive"


def test_a_model_without_values_is_not_applicable():
    avi.check_td(avi.examples.one_state(1, 1), **QUICK).expect("not applicable", failing="(AV1)")


def test_overflow_refutes_nothing():
    avi.check_q_learning(FOREST, step_size=1e6 / (n + 1), **QUICK).expect("inconclusive")
