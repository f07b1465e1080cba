"""Shows that each case of `WrapperContractMixin` can fail."""

import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing


class Sound(aow.EnvironmentWrapper):
    """Written without our helpers: adds the previous height to each height."""

    def __init__(self, environment):
        super().__init__(environment)
        self.previous = 0.0

    def reset(self):
        return self.convert(super().reset())

    def step(self, action):
        return self.convert(super().step(action))

    def convert(self, timestep):
        self.refuse_batches(timestep)
        observation = self.arrange(timestep.observation)
        previous = 0.0 if self.forgets(timestep) else self.previous
        self.previous = self.remember(observation['height'])
        observation['height'] = self.add(previous, observation['height'])
        return timestep._replace(observation=observation)

    def refuse_batches(self, timestep):
        if np.ndim(timestep.step_type):
            raise ValueError('batched')

    def arrange(self, observation):
        spec = self.environment.observation_spec()
        if strays := set(spec) ^ set(observation):
            raise ValueError(strays)
        return {key: observation[key] for key in spec}

    def forgets(self, timestep):
        return timestep.first()

    def remember(self, height):
        return height.copy()

    def add(self, previous, height):
        return np.array(previous + height)


class LiesAboutDtype(Sound):
    def add(self, previous, height):
        return np.float32(previous + height)


class KeepsValueOrder(Sound):
    def arrange(self, observation):
        super().arrange(observation)
        return dict(observation)


class KeepsItsFirstSpec(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        self.spec = dict(environment.observation_spec())

    def observation_spec(self):
        return self.spec


class LeaksOnReset(Sound):
    ended = True

    def forgets(self, timestep):
        ended, self.ended = self.ended, timestep.last()
        return ended


class LeaksOnStep(Sound):
    def forgets(self, timestep):
        return False

    def reset(self):
        timestep = self.environment.reset()
        self.previous = 0.0
        return self.convert(timestep)


class LeaksActions(Sound):
    action = 0.0

    def step(self, action):
        self.action = self.action if action is None else action[0]
        return super().step(action)

    def add(self, previous, height):
        return super().add(previous, height + self.action)


class ResetsToLook(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        environment.reset()


class ResetsAfterLast(Sound):
    def step(self, action):
        timestep = super().step(action)
        if timestep.last():
            self.environment.reset()
        return timestep


class AliasesInput(Sound):
    def remember(self, height):
        return height


class AliasesOutput(Sound):
    def add(self, previous, height):
        self.previous = super().add(previous, height)
        return self.previous


class MutatesValues(Sound):
    def add(self, previous, height):
        height += previous
        return height


class MutatesSpec(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        environment.observation_spec().pop('pixels')


class ReusesContainer(Sound):
    def arrange(self, observation):
        super().arrange(observation)
        return observation


class ReturnsReadOnly(Sound):
    def add(self, previous, height):
        return np.broadcast_to(previous + height, ())


class ReturnsStrided(Sound):
    def arrange(self, observation):
        return {**super().arrange(observation), 'pixels': observation['pixels'][::-1]}


class PicklesNoHistory(Sound):
    def __getstate__(self):
        return {**vars(self), 'previous': 0.0}


class ForgetsTooEarly(Sound):
    def reset(self):
        self.previous = 0.0
        return super().reset()


class IgnoresExtraKeys(Sound):
    def arrange(self, observation):
        return {key: observation[key] for key in self.observation_spec()}


class TakesBatches(Sound):
    def refuse_batches(self, timestep):
        pass


class ForwardsDunders(Sound):
    def __getattr__(self, name):
        return getattr(object.__getattribute__(self, '_environment'), name)


class NeverCloses(Sound):
    def close(self):
        pass


class HidesTheChain(Sound):
    __repr__ = object.__repr__


CAUGHT_BY = {
    LiesAboutDtype: 'test_timesteps_fit_specs_and_protocol',
    KeepsValueOrder: 'test_leaves_meet_specs_by_key',
    KeepsItsFirstSpec: 'test_specs_follow_the_inner_ones',
    LeaksOnReset: 'test_reset_forgets_the_last_episode',
    LeaksOnStep: 'test_step_after_last_forgets_the_last_episode',
    LeaksActions: 'test_reset_forgets_the_last_episode',
    ResetsToLook: 'test_makes_no_calls_of_its_own',
    ResetsAfterLast: 'test_makes_no_calls_of_its_own',
    AliasesInput: 'test_copies_what_it_remembers',
    AliasesOutput: 'test_callers_may_overwrite_what_they_get',
    MutatesValues: 'test_leaves_the_inner_environment_alone',
    MutatesSpec: 'test_leaves_the_inner_environment_alone',
    ReusesContainer: 'test_returns_fresh_containers_and_plain_arrays',
    ReturnsReadOnly: 'test_returns_fresh_containers_and_plain_arrays',
    ReturnsStrided: 'test_returns_fresh_containers_and_plain_arrays',
    PicklesNoHistory: 'test_copies_carry_on_identically',
    ForgetsTooEarly: 'test_inner_errors_leave_history_intact',
    IgnoresExtraKeys: 'test_names_a_missing_or_extra_key',
    TakesBatches: 'test_refuses_batched_timesteps',
    ForwardsDunders: 'test_forwards_attributes',
    NeverCloses: 'test_closes_the_inner_environment',
    HidesTheChain: 'test_repr_shows_the_chain',
}


class MixinTest(parameterized.TestCase):
    def test_passes_a_sound_wrapper(self):
        self.assertEqual(helpers.contract_failures(Sound), set())

    @parameterized.named_parameters(
        (x.__name__, x, case) for x, case in CAUGHT_BY.items()
    )
    def test_catches(self, wrapper, case):
        self.assertIn(case, helpers.contract_failures(wrapper))

    def test_every_case_has_a_broken_wrapper(self):
        cases = {x for x in dir(testing.WrapperContractMixin) if x.startswith('test')}
        self.assertEqual(cases, set(CAUGHT_BY.values()))


if __name__ == '__main__':
    absltest.main()
