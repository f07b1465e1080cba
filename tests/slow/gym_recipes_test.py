"""The manual's recipes for Gym tasks, beside bare twins."""

import pathlib
import tempfile

import gymnasium
import numpy as np
from absl.testing import absltest

import helpers
from recipe_twins import last_three, recipes
from simulators import needs_rendering


class GymRecipesTest(absltest.TestCase):
    def test_continuous(self):
        env = recipes('gym')['make_continuous']('Pendulum-v1', 3)
        bare = gymnasium.make('Pendulum-v1')
        helpers.assert_same(env.reset().observation, bare.reset(seed=3)[0])
        for given, taken in (0.25, 0.5), (7, 2):
            timestep = env.step(np.float32([given]))
            observation, reward, *_ = bare.step(np.float32([taken]))
            helpers.assert_same(timestep.observation, observation)
            helpers.assert_same(timestep.reward, np.float32(reward))

    @needs_rendering
    def test_a_robot_task_from_pixels(self):
        names = recipes('gym')
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        action = np.float32([0.05, 0.02])
        with names['make_arm']() as bare:
            bare.reset(seed=25)
            frames, flags = [bare.render()], []
            for i in range(50):
                flags.append(bare.step(action)[-1]['is_success'])
                if i in (1, 3):
                    frames.append(bare.render())
        with names['from_pixels'](names['make_arm'](), folder) as env:
            seen = [env.reset(seed=25)[0], *(env.step(action)[0] for _ in range(25))]
            self.assertEqual(names['success_rates'](env), (1, 0))
        self.assertEqual((any(flags), flags[-1]), (True, False))
        for i in range(3):
            wanted = np.concatenate(last_three(frames[: i + 1]), 2).transpose(2, 0, 1)
            helpers.assert_same(seen[i], wanted)
        video, rate = helpers.decode(*folder.iterdir())
        self.assertEqual((len(video), rate), (26, 25))


if __name__ == '__main__':
    absltest.main()
