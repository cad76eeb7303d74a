"""Each layer of a Gymnasium environment is honoured or refused."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import avi_lib as avi

LAKE_VALUE = 0.9**5  # six steps lead to the goal, and the last one pays 1


def make_lake():
    return gym.make("FrozenLake-v1", is_slippery=False)


def compute_start_value(env):
    mdp = avi.MDP.from_gymnasium(env, 0.9)
    return mdp.initial @ avi.solve(mdp).values


class Edit(gym.Wrapper):
    """Applies `edit(step_count, observation, reward, terminated)` to each step of an episode."""

    def __init__(self, env, edit):
        super().__init__(env)
        self.edit = edit
        self.step_count = 0

    def reset(self, **options):
        self.step_count = 0
        return self.env.reset(**options)

    def step(self, action):
        *result, truncated, info = self.env.step(action)
        self.step_count += 1
        return *self.edit(self.step_count, *result), truncated, info


class CostlyLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - (state == 14), *rest


class CountingLake(FrozenLakeEnv):
    step_count = 0

    def step(self, action):
        self.step_count += 1
        return super().step(action)


class StateBonus(gym.RewardWrapper):
    def reward(self, reward):
        return reward + (getattr(self.unwrapped, "s", 0) == 9)


class OtherStart(gym.Wrapper):
    def reset(self, **options):
        info = self.env.reset(**options)[1]
        self.unwrapped.s = 2
        return 2, info


class ScaledTable(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.P = {
            s: {a: [(p, to, 7 * r, done) for p, to, r, done in moves] for a, moves in row.items()}
            for s, row in env.unwrapped.P.items()
        }

    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, 7 * reward, *rest


def scale_rewards(env, factor):
    return wrappers.TransformReward(env, lambda reward: factor * reward)


def patch_step():
    env = make_lake()
    env.unwrapped.step = lambda action: (0, 0, True, False, {})
    return env


@pytest.mark.parametrize(
    ("make_env", "factor"),
    [
        (make_lake, 1),
        (lambda: wrappers.Autoreset(wrappers.RecordEpisodeStatistics(make_lake())), 1),
        (lambda: gym.Wrapper(make_lake()), 1),
        (lambda: Edit(make_lake(), lambda n, *result: result), 1),
        (lambda: CountingLake(is_slippery=False), 1),
        (lambda: scale_rewards(make_lake(), 10), 10),
        (lambda: wrappers.ClipReward(scale_rewards(make_lake(), 10), 0, 3), 3),
        (lambda: scale_rewards(wrappers.ClipReward(make_lake(), 0, 3), 10), 10),
        (lambda: ScaledTable(make_lake()), 7),
        (lambda: wrappers.TimeLimit(scale_rewards(ScaledTable(make_lake()), 2), 5), 14),
    ],
)
def test_layers_that_are_honoured(make_env, factor):
    assert compute_start_value(make_env()) == pytest.approx(factor * LAKE_VALUE)


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: wrappers.TransformAction(make_lake(), lambda a: 3 - a, None), "the actions"),
        (lambda: wrappers.StickyAction(make_lake(), 0.05), "the actions"),
        (lambda: wrappers.FlattenObservation(make_lake()), "the observations"),
        (lambda: wrappers.NormalizeReward(make_lake()), "the rewards"),
        (lambda: StateBonus(make_lake()), "the rewards"),
        (lambda: Edit(make_lake(), lambda n, s, r, end: (s, r - (n > 500), end)), "the rewards"),
        (lambda: Edit(make_lake(), lambda n, s, r, end: (s, r, end and s == 15)), "episodes end"),
        (lambda: OtherStart(make_lake()), "the start state"),
        (CostlyLake, "CostlyLake changes the rewards"),
        (patch_step, "replaced by assignment"),
        (lambda: Edit(make_lake(), threading.Lock()), "testing it raised TypeError"),
    ],
)
def test_layers_that_are_refused(make_env, message):
    with pytest.raises(ValueError, match=f"{message}.*from_transitions"):
        avi.MDP.from_gymnasium(make_env(), 0.9)


def test_original_environment_is_not_stepped():
    env = Edit(CountingLake(), lambda n, *result: result)
    avi.MDP.from_gymnasium(env, 0.9)
    assert env.step_count == env.unwrapped.step_count == 0
    assert type(env.unwrapped) is CountingLake


@pytest.mark.parametrize("name", ["isd", "initial_state_distrib"])
def test_own_environment_with_a_start_distribution_and_next_state_minus_one(name):
    class Chain(gym.Env):
        observation_space = gym.spaces.Discrete(2)
        action_space = gym.spaces.Discrete(1)
        P = ([[(1.0, 1, 0.0, False)]], [[(1.0, -1, 4.0, True)]])

        def step(self, action):
            raise NotImplementedError

    setattr(Chain, name, np.array([1.0, 0.0]))
    assert compute_start_value(Chain()) == pytest.approx(0.9 * 4)
    assert compute_start_value(scale_rewards(Chain(), 2)) == pytest.approx(0.9 * 8)
