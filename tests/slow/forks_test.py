"""A forked child raises where rendering would hang, and only there."""

import ast
import os
from unittest import mock

from absl.testing import parameterized

import helpers
import simulators
from simulators import needs_rendering

# Other code renders in the parent. Each line of output is what some children did.
PROGRAM = """if True:
    import os, signal
    import gymnasium, gymnasium_robotics
    import acme_obs_wrappers as aow, scenes

    def outcome(env):
        if not os.fork():
            signal.alarm(20)
            try:
                os._exit(0 if env.reset().observation.any() else 1)
            except RuntimeError as error:
                os._exit(2 if "'spawn'" in str(error) else 1)
        code = os.waitstatus_to_exitcode(os.wait()[1])
        return {0: 'works', 2: 'refused'}.get(code, code)

    def gym(name, **size):
        task = gymnasium.make(name, render_mode='rgb_array', **size)
        return aow.GymPixelWrapper(aow.GymWrapper(task))

    new, old = (aow.MujocoPixelWrapper(scenes.pendulum()) for _ in range(2))
    hopper, pole = gym('Hopper-v4', width=8, height=8, camera_id=0), gym('CartPole-v1')
    maze = gym('PointMaze_UMaze-v3', width=8, height=8)
    results = {'before': outcome(new), 'maze_before': outcome(maze)}
    old.physics.render(8, 8)
    results.update(new=outcome(new), old=outcome(old))
    results.update(hopper=outcome(hopper), maze=outcome(maze), pygame=outcome(pole))
    old.physics.free()
    results['after_free'] = outcome(new)
    print(results)
"""


@needs_rendering
class ForksTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ('mesa_has_threads', '2', '1', {'new', 'old', 'hopper', 'maze', 'after_free'}),
        ('dm_control_has_threads', '0', '', {'old', 'after_free'}),
        ('neither_has', '0', '1', set()),
    )
    def test_under_osmesa(self, mesa_threads, on_main_thread, refused):
        settings = {
            'LP_NUM_THREADS': mesa_threads,
            'DISABLE_RENDER_THREAD_OFFLOADING': on_main_thread,
            'PYTHONPATH': os.pathsep.join(
                str(helpers.ROOT / x) for x in ('', 'tests', 'tests/integration')
            ),
        }
        with mock.patch.dict(os.environ, settings):
            result = simulators.run_python('-c', PROGRAM)
        self.assertEqual(result.returncode, 0, result.stderr)
        got = ast.literal_eval(result.stdout.splitlines()[-1])
        cases = 'before', 'new', 'old', 'hopper', 'pygame', 'after_free'
        cases += 'maze_before', 'maze'
        self.assertEqual(
            got, {x: 'refused' if x in refused else 'works' for x in cases}
        )
