"""The cost of a wrapped step less a bare one, for our wrappers and their peers."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import tree

import acme_obs_wrappers as aow
import timing
from cases import GYM, Case
from workloads import GymReplay, Replay

OURS, BASELINE = 'Ours', 'Baseline'


def _check_outputs(case: Case, envs: dict[str, Any], action: Any) -> None:
    """Stops the benchmark unless all contenders agree."""
    for env in envs.values():
        env.reset()
    # The prior of Gymnasium's statistics takes a while to fade.
    for _ in range(10_000 if case.tolerance else 0):
        for env in envs.values():
            env.step(action)
    for _ in range(9):
        outputs = {k: _output(k, x.step(action)) for k, x in envs.items()}
        for name, output in outputs.items():
            for theirs, ours in zip(output, outputs[OURS], strict=True):
                where = f'{case.name}: {name}'
                if case.tolerance:
                    np.testing.assert_allclose(
                        theirs, ours, 0, case.tolerance, err_msg=where
                    )
                else:
                    np.testing.assert_array_equal(theirs, ours, where, strict=True)


def _output(contender: str, result: Any) -> list[Any]:
    """The leaves of a step's observation, and then its reward."""
    observation, reward = result[0 if contender == GYM else 3], result[1]
    return [*tree.flatten(observation), float(reward)]


def measure(
    case: Case, short_episodes: bool = False, baseline: Any = None
) -> dict[str, float]:
    """Each contender's median overhead per step, in microseconds, and their ratios."""
    peer, workload = case.peer_name, case.workload
    bare = {
        OURS: Replay(workload),
        peer: (GymReplay if peer == GYM else Replay)(workload),
    }
    envs = {
        OURS: case.ours(aow, Replay(workload)),
        peer: case.peer(type(bare[peer])(workload)),
    }
    if baseline:
        with contextlib.suppress(AttributeError):  # It may not have had this wrapper.
            envs[BASELINE] = case.ours(baseline, Replay(workload))
    action = timing.action_for(workload.task, case.action_dtype)
    _check_outputs(case, envs, action)
    length = {'steps': 10, 'resets': 5} if short_episodes else {'steps': 100}
    everything = {**envs, **{('bare', name): env for name, env in bare.items()}}
    times = timing.interleave(
        {k: timing.stepping(x, action, **length) for k, x in everything.items()}
    )
    own = {k: times[k] - times['bare', k if k in bare else OURS] for k in envs}
    result = {name: float(np.median(own[name])) for name in (OURS, peer)}
    result[f'{peer} / {OURS}'] = float(np.median(own[peer] / own[OURS]))
    if BASELINE in own:
        result[f'{OURS} / {BASELINE}'] = float(np.median(own[OURS] / own[BASELINE]))
    return result
