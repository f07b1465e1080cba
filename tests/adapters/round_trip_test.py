"""A fake Gym task goes in by GymWrapper, and out by GymnasiumAdapter."""

import copy
import functools
import pickle
import warnings

import gymnasium
import hypothesis
import numpy as np
from absl.testing import absltest, parameterized
from gymnasium import spaces
from gymnasium.utils import env_checker
from hypothesis import strategies as st

import acme_obs_wrappers as aow
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from gym_fakes import Game, Sampling
from gym_tasks import Robot, assert_as_bare, trip
from helpers import FLOAT, Forwarding, Scripted, assert_same

CAST = aow.SinglePrecisionWrapper
REPEAT = functools.partial(aow.ActionRepeatWrapper, num_repeats=2)
HAS_MODES = hasattr(gymnasium.vector, 'AutoresetMode')

_shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
_sizes = st.lists(st.integers(1, 4), min_size=1, max_size=3)
_choices = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-2, 2)),
    st.builds(spaces.MultiBinary, st.integers(1, 3) | _sizes),
    st.builds(spaces.MultiDiscrete, _sizes, st.sampled_from(['i8', 'i4', 'u1'])),
    _sizes.map(lambda x: spaces.MultiDiscrete(x, start=np.negative(x))),
    st.builds(spaces.Text, st.integers(1, 4)),
)
_boxes = st.one_of(
    st.builds(spaces.Box, st.just(0), st.just(1), _shapes, st.sampled_from('bBilfd')),
    st.builds(spaces.Box, st.just(-np.inf), st.sampled_from([2, np.inf]), _shapes),
)


def nests_of(leaves):
    def nest(x):
        items = st.dictionaries(st.sampled_from('zam'), x, min_size=1)
        dicts = items.map(lambda y: spaces.Dict(list(y.items())))
        return dicts | st.lists(x, min_size=1, max_size=3).map(spaces.Tuple)

    return st.recursive(leaves, nest, max_leaves=4)


drawn = hypothesis.settings(
    max_examples=40,
    database=None,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)


def sampling(observations, actions):
    task = Sampling()
    task.observation_space = copy.deepcopy(observations)
    task.action_space = copy.deepcopy(actions)
    return task


class SpacesTest(parameterized.TestCase):
    @drawn
    @hypothesis.given(nests_of(_choices | _boxes), nests_of(_choices | _boxes))
    def test_drawn_spaces_come_back(self, observations, actions):
        task, bare = (sampling(observations, actions) for _ in range(2))
        assert_as_bare(trip(task, aow.CopyGuardWrapper), bare, 6)
        np.testing.assert_equal(task.actions, bare.actions)

    @drawn
    @hypothesis.given(nests_of(_choices))
    def test_choices_and_text_outlast_our_cast(self, space):
        task, bare = (sampling(space, space) for _ in range(2))
        assert_as_bare(trip(task, CAST), bare, 4)
        np.testing.assert_equal(task.actions, bare.actions)

    def test_only_what_a_wrapper_changes_gets_another_space(self):
        parts = {
            'bits': spaces.MultiBinary(2),
            'box': spaces.Box(0, 1, (2,), np.int64),
            'mission': spaces.Text(3),
            'stacked': spaces.MultiDiscrete([2, 3]),
        }
        stack = functools.partial(
            aow.FrameStackingWrapper, num_frames=2, keys='stacked'
        )
        env = trip(Sampling(spaces.Dict(parts)), stack, CAST)
        parts['box'] = spaces.Box(0, 1, (2,), np.int32)
        parts['stacked'] = spaces.Box(0, np.int32([[1, 1], [2, 2]]), dtype=np.int32)
        self.assertEqual(env.observation_space, spaces.Dict(parts))
        self.assertIn(env.reset(seed=0)[0], env.observation_space)

    def test_a_leaf_that_has_moved_keeps_its_space(self):
        twins = spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 1, (2,), np.int8)])
        task = Sampling(twins, spaces.MultiDiscrete([3, 4]))
        space = trip(task, aow.ObservationActionRewardWrapper).observation_space
        self.assertEqual(space['observation'], twins)
        self.assertEqual(space['action'], task.action_space)

    def test_a_shown_action_does_not_get_the_space_of_an_observation_of_its_name(self):
        seen, said = (spaces.Dict(words=spaces.Text(x, min_length=0)) for x in (3, 9))
        env = trip(sampling(seen, said), aow.ObservationActionRewardWrapper)
        env.reset(seed=0)
        self.assertIn(env.step({'words': 'abcdefghi'})[0], env.observation_space)
        self.assertEqual(env.observation_space['observation'], seen)
        self.assertEqual(env.observation_space['action'], said)

    def test_choices_of_no_dimensions_are_arrays(self):
        space = spaces.MultiDiscrete(3)
        env = trip(task := sampling(space, space))
        task.observe = lambda: np.array(1)
        env.reset(seed=0)
        self.assertIn(env.step(np.array(2))[0], space)
        assert_same(task.actions, [np.array(2)])

    @parameterized.parameters(
        spaces.Text(3, min_length=2),
        spaces.Discrete(3, start=5),
        spaces.MultiDiscrete([2, 3]),
        spaces.Box(1, 2, (2,)),
    )
    def test_padding_is_in_the_space(self, space):
        delay = functools.partial(
            aow.ObservationBufferWrapper,
            keys='late',
            delay=1,
            strip_singleton_buffer_dim=True,
        )
        task = sampling(spaces.Dict(late=space, prompt=space), space)
        env = trip(task, delay, aow.ObservationActionRewardWrapper)
        for each in env, copy.deepcopy(env):
            shown = [each.reset(seed=0)[0], each.step(space.sample())[0]]
            self.assertEqual([x in each.observation_space for x in shown], [True] * 2)
        np.testing.assert_equal(shown[1]['observation']['late'], task.shown[0]['late'])
        self.assertEqual(env.observation_space['observation']['prompt'], space)
        self.assertEqual(env.action_space, space)

    def test_ataris_actions_hold_what_argmax_gives(self):
        game = Game()
        env = GymnasiumAdapter(aow.AtariWrapper(aow.GymAtariAdapter(game)))
        self.assertEqual(env.action_space, spaces.Discrete(4))
        self.assertIn(action := np.argmax([0, 0, 1]), env.action_space)
        env.reset()
        self.assertEqual(env.step(action)[-1], {'frame': 4, 'discount': 1})
        self.assertEqual(game.actions, [2] * 4)

    def test_gymnasiums_filter_keeps_the_order_of_the_spec(self):
        inner = Scripted({'z': FLOAT, 'a': FLOAT}, [{'z': 1.0, 'a': 2.0}])
        env = GymnasiumAdapter(inner)
        if hasattr(spaces.Dict(), 'sort_keys'):  # Before that, its filter always sorts.
            env = gymnasium.wrappers.FilterObservation(env, ['z', 'a'])
        flat = gymnasium.wrappers.FlattenObservation(env)
        self.assertEqual(flat.reset()[0].tolist(), [1, 2])


class RoundTripTest(parameterized.TestCase):
    @parameterized.parameters([()], [(aow.CopyGuardWrapper, Forwarding)])
    def test_cannot_be_told_from_the_bare_task(self, wrappers):
        task, bare = (Robot([2], render_mode='rgb_array') for _ in range(2))
        endings = assert_as_bare(trip(task, *wrappers), bare, 50, {'offset': 3})
        self.assertEqual(endings, {(False, True), (True, True)})

    def test_info_is_the_latest_and_stays_as_it_was(self):
        env, bare = trip(Robot([4]), REPEAT), Robot([4])
        kept = [env.reset(seed=0)[1], *(env.step([0, 0])[-1] for _ in range(3))]
        positions = [bare.reset(seed=0)[0], *(bare.step(0)[0] for _ in range(6))]
        assert_same([x['log']['at'] for x in kept], positions[::2])
        self.assertEqual([x['is_success'] for x in kept], [False, False, True, False])

    def test_a_discount_of_the_tasks_own_is_kept(self):
        env = trip(task := Robot())
        env.reset()
        task.info['discount'] = 0.25
        self.assertEqual(env.step([0, 0])[-1]['discount'], 0.25)

    def test_options_go_to_each_reset_of_that_call_and_no_other(self):
        noops = functools.partial(aow.NoopStartsWrapper, noop_min=3, noop_max=3)
        env = trip(task := Robot(length=2), noops)
        env.reset(options={'offset': 1}), env.environment.reset()
        self.assertEqual(task.options, [{'offset': 1}] * 2 + [None] * 2)

    def test_options_are_refused_where_nothing_takes_them(self):
        task = Robot()
        task.reset = lambda seed=None: Robot.reset(task)
        for env in GymnasiumAdapter(Scripted(FLOAT, [1])), trip(task):
            self.assertRaisesRegex(ValueError, 'options', env.reset, options={'a': 1})
            self.assertIn(env.reset(options={})[0], env.observation_space)

    def test_the_frame_rate_follows_a_repeat(self):
        env = trip(Robot(render_mode='rgb_array'), REPEAT, REPEAT)
        self.assertEqual(
            (env.metadata['render_fps'], Robot.metadata['render_fps']), (5, 20)
        )

    @parameterized.parameters(
        (None, {'render_mode': 'rgb_array'}),
        ('rgb_array', {'render_kwargs': {'width': 8}}),
    )
    def test_refuses_an_image_that_the_task_was_not_made_for(self, mode, options):
        with self.assertRaisesRegex(ValueError, f'made with render_mode={mode!r}'):
            trip(Robot(render_mode=mode), **options)

    def test_attributes_are_read_and_set_on_their_owner(self):
        limit = gymnasium.wrappers.TimeLimit(task := Robot(), 9)
        env = trip(limit, CAST, Forwarding)
        self.assertTrue(env.set_wrapper_attr('gravity', 1))
        self.assertEqual((task.gravity, env.get_wrapper_attr('gravity')), (1, 1))
        env.unwrapped.gravity = 2
        self.assertEqual((task.gravity, env.unwrapped.gravity), (2, 2))
        env.set_wrapper_attr('_max_episode_steps', 1)
        env.reset()
        self.assertTrue(env.step([0, 0])[3])
        self.assertIs(env.np_random, task.np_random)
        env.np_random = generator = np.random.default_rng(0)
        self.assertIs(task.np_random, generator)

    def test_a_render_mode_that_is_set_later_reaches_the_task(self):
        env = trip(task := Robot())
        env.unwrapped.render_mode = 'rgb_array'
        env.reset()
        self.assertEqual(task.render_mode, 'rgb_array')
        assert_same(env.render(), task.render())

    def test_a_new_attribute_goes_on_the_adapter_if_forced(self):
        env = trip(task := Robot())
        self.assertFalse(env.set_wrapper_attr('label', 1, force=False))
        self.assertFalse(env.has_wrapper_attr('label'))
        self.assertTrue(env.set_wrapper_attr('label', 1))
        self.assertEqual((env.label, hasattr(task, 'label')), (1, False))

    def test_a_subclass_keeps_its_own_attributes(self):
        env = type('Mine', (GymnasiumAdapter,), {})(aow.GymWrapper(task := Robot()))
        env.length = 1
        self.assertEqual((env.length, task.length), (1, 6))

    def test_closes_again_after_a_reset(self):
        env = trip(task := Robot())
        env.close(), env.close(), env.reset(), env.close()
        self.assertEqual(task.closes, 2)

    def test_a_copy_carries_on(self):
        env = trip(Robot(render_mode='rgb_array'), CAST)
        env.reset(seed=0)
        twin = pickle.loads(pickle.dumps(env))
        assert_same(*([x.step([1, 2]), x.render(), x.reset()] for x in (twin, env)))


class GymnasiumsToolsTest(parameterized.TestCase):
    def test_check_env(self):
        with warnings.catch_warnings():
            warnings.simplefilter('error', UserWarning)
            warnings.filterwarnings('ignore', '.*(infinity|not having a spec)')
            env_checker.check_env(trip(Robot(render_mode='rgb_array'), REPEAT, CAST))

    def test_statistics(self):
        env = gymnasium.wrappers.RecordEpisodeStatistics(trip(Robot(), REPEAT))
        for _ in range(2):
            env.reset()
            steps = [env.step([1, 1]) for _ in range(3)]
            episode = steps[-1][-1]['episode']
            self.assertEqual(episode['l'], 3)
            np.testing.assert_allclose(episode['r'], sum(x[1] for x in steps), 1e-6)

    @parameterized.parameters(
        ['NextStep', 'SameStep', 'Disabled'] if HAS_MODES else ['']
    )
    def test_a_batch_is_that_of_bare_tasks(self, mode):
        options = {'autoreset_mode': mode} if mode else {}
        makers = (lambda: trip(Robot([2], 3))), (lambda: Fresh(Robot([2], 3)))
        ours, bare = (
            gymnasium.vector.SyncVectorEnv([x] * 2, **options) for x in makers
        )
        results = [[x.reset(seed=5)] for x in (ours, bare)]
        for envs, result in zip((ours, bare), results):
            for _ in range(8):
                result.append(envs.step(np.ones((2, 2), int)))
                if mode == 'Disabled' and result[-1][3].any():
                    result.append(envs.reset(options={'reset_mask': result[-1][3]}))
        np.testing.assert_equal(*([x[:-1] for x in result] for result in results))
        flags = ([x[-1]['is_success'] for x in result] for result in results)
        np.testing.assert_equal(*flags)
        self.assertNotEqual(*results[0][0][0].tolist())


class Fresh(gymnasium.Wrapper):
    """Gymnasium's batches need an info that is not reused."""

    def step(self, action):
        return copy.deepcopy(self.env.step(action))


if __name__ == '__main__':
    absltest.main()
