"""The model of a Gymnasium environment, with its wrappers.

A layer that could change the model is tested: a copy of it is run on scripted transitions, and
must return them unchanged. Only the `reward` method of a `RewardWrapper` may alter them.
"""

from collections.abc import Iterator
from copy import deepcopy
from inspect import getattr_static
from typing import Any

import numpy as np

from avi_lib.models.outcomes import Table
from avi_lib.models.rows import offsets
from avi_lib.models.table_input import read_numbered_table
from avi_lib.seed import probe_rng

NEUTRAL_WRAPPERS = {
    "Autoreset",
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}
START_NAMES = ("initial_state_distrib", "isd")
EPISODE_LENGTHS = np.geomspace(2, 2048, 32).astype(int)


def _has_own(layer: Any, name: str) -> bool:
    """Unlike hasattr, this ignores a wrapper that forwards attributes to its environment."""
    return getattr_static(layer, name, None) is not None


def _list_layers(env: Any) -> list[Any]:
    """Return the wrappers from the outermost inwards, and then the environment."""
    is_wrapper = getattr(env, "unwrapped", env) is not env and hasattr(env, "env")
    return [env, *_list_layers(env.env)] if is_wrapper else [env]


def _is_gymnasium_class(cls: type, names: set[str]) -> bool:
    return cls.__module__.partition(".")[0] in ("gym", "gymnasium") and cls.__name__ in names


def _is_patched(layer: Any) -> bool:
    return bool({"step", "reset"} & getattr(layer, "__dict__", {}).keys())


def _is_neutral(wrapper: Any) -> bool:
    return _is_gymnasium_class(type(wrapper), NEUTRAL_WRAPPERS) and not _is_patched(wrapper)


def _list_step_classes(owner: Any) -> list[type]:
    """Return the classes that implement the dynamics of `owner`, from subclass to base class."""
    abstract = {"Env", "Wrapper", "ActionWrapper", "ObservationWrapper", "RewardWrapper"}
    return [
        cls
        for cls in type(owner).__mro__
        if {"step", "reset"} & vars(cls).keys() and not _is_gymnasium_class(cls, abstract)
    ]


class _Script:
    """Replaces the original `step` and `reset`. It returns what `_find_change` has set."""

    scripted_result: tuple[Any, ...]
    received_actions: list[Any]

    def reset(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, Any]]:
        self.s = self.scripted_result[0]  # where Gymnasium's tabular environments keep the state
        return self.s, {}

    def step(self, action: Any) -> tuple[Any, ...]:
        self.received_actions.append(action)
        self.s = self.scripted_result[0]
        return self.scripted_result


def _copy_layers(wrappers: list[Any], owner: Any) -> list[Any]:
    """Return copies of the wrappers that are not neutral, around a scripted copy of `owner`."""
    bases = _list_step_classes(owner) or [type(owner)]
    scripted = type("Scripted", (_Script, bases[-1]), {})
    if len(bases) > 1:  # so that super().step() in a subclass reaches the script
        scripted = type("Scripted", (type(owner), scripted), {})
    copies: list[Any] = [object.__new__(scripted)]
    memo = {id(owner): copies[0], id(owner.P): owner.P}
    vars(copies[0]).update(deepcopy(vars(owner), memo))
    for wrapper in reversed(wrappers):
        if _is_neutral(wrapper):
            memo[id(wrapper)] = copies[0]
        else:
            copies.insert(0, deepcopy(wrapper, memo))
    return copies


def _generate_episodes(table: Table) -> Iterator[list[int]]:
    """Yield lists of outcome indices: each outcome alone, and then long random episodes."""
    pair, probability, next_state, _, ends = table.outcomes
    possible, rng = np.flatnonzero(probability > 0), probe_rng()
    yield from ([i] for i in possible.tolist())
    starts = offsets(pair[possible] // table.n_actions, table.n_states)
    for length in EPISODE_LENGTHS:
        episode = [int(rng.choice(possible))]
        while not ends[episode[-1]] and len(episode) < 2 * length:
            s = next_state[episode[-1]]
            choices = possible[starts[s] : starts[s + 1]]
            if len(episode) < length and not ends[choices].all():
                choices = choices[~ends[choices]]
            if not len(choices):
                break
            episode.append(int(choices[rng.integers(len(choices))]))
        yield episode


def _find_change(env: Any, script: _Script, table: Table, rewards: list[float]) -> str:
    """Return what `env` changes in the outcomes of `table`, which should pay `rewards`, or ""."""
    pair, _, next_state, reward, ends = (column.tolist() for column in table.outcomes)
    for episode in _generate_episodes(table):
        script.scripted_result = (start := pair[episode[0]] // table.n_actions,)
        if not np.array_equal(env.reset()[0], start):
            return "the start state or the observations"
        for i in episode:
            script.scripted_result = next_state[i], reward[i], ends[i], False, {"prob": 1.0}
            script.received_actions = []
            result = env.step(action := pair[i] % table.n_actions)
            comparisons = {
                "the actions": script.received_actions == [action],
                "the observations": np.array_equal(result[0], next_state[i]),
                "the rewards": result[1] == rewards[i],
                "when episodes end": bool(result[2]) == ends[i],
            }
            if not all(comparisons.values()):
                return min(comparisons, key=comparisons.__getitem__)
    return ""


def _apply_wrappers(wrappers: list[Any], owner: Any, table: Table) -> Table:
    """Return the table with the rewards that the wrappers pay, or refuse any other change."""
    suspects = [wrapper for wrapper in wrappers if not _is_neutral(wrapper)]
    suspects += [owner] * (len(_list_step_classes(owner)) > 1 or _is_patched(owner))
    if not suspects:
        return table
    names = " or ".join(type(layer).__name__ for layer in suspects)
    remedy = (
        "Write the model that you mean as a table, and pass it to MDP.from_transitions. "
        "For the unchanged model, pass env.unwrapped.P to it"
    )
    if any(map(_is_patched, suspects)):  # such a function would step the original, not the copy
        raise ValueError(f"env: step or reset of {names} was replaced by assignment. {remedy}")
    rewards = table.outcomes.reward.tolist()
    try:
        copies = _copy_layers(wrappers, owner)
        for layer in reversed(copies[:-1]):
            if any(_is_gymnasium_class(cls, {"RewardWrapper"}) for cls in type(layer).__mro__):
                rewards = [float(layer.reward(reward)) for reward in rewards]
        change = _find_change(copies[0], copies[-1], table, rewards)
    except Exception as cause:
        message = f"env: {names} may change the model, and testing it raised {cause!r}. {remedy}"
        raise ValueError(message) from cause
    if wrappers and wrappers[0].action_space != owner.action_space:
        change = "the actions"
    if change:
        raise ValueError(f"env: {names} changes {change}, which the table P leaves out. {remedy}")
    return table._replace(outcomes=table.outcomes._replace(reward=np.array(rewards)))


def read_environment(env: Any) -> tuple[Table, Any]:
    """Return the outermost transition table, and the start distribution if there is one."""
    layers = _list_layers(env)
    depth = next((i for i, layer in enumerate(layers) if _has_own(layer, "P")), None)
    if depth is None:
        raise TypeError(
            f"env ({type(layers[-1]).__name__}) has no transition table env.unwrapped.P; "
            "pass a tabular environment, such as gymnasium.make('FrozenLake-v1')"
        )
    owner = layers[depth]
    if getattr(layers[-1], "fickle_passenger", False):
        raise ValueError("env has a fickle passenger, which its transition table leaves out")
    table = _apply_wrappers(layers[:depth], owner, read_numbered_table(owner.P))
    starts = (
        getattr(layer, name)
        for i, layer in enumerate(layers)
        for name in START_NAMES
        if _has_own(layer, name) and (i <= depth or len(getattr(layer, name)) == table.n_states)
    )
    return table, next(starts, None)
