"""Tasks that are quick to render, and ways to hold our images to dm_control's."""

import collections
import copy

import numpy as np

import acme_obs_wrappers as aow
import simulators
from helpers import assert_same

# isort: split
from dm_control import composer, mujoco
from dm_control.rl import control
from dm_control.suite import base

SIZE = {'height': 36, 'width': 48}
MODES = {'rgb': {}, 'depth': {'depth': True}, 'labels': {'segmentation': True}}
WIRES = {'render_flag_overrides': {'wireframe': True}}
XML = """
<mujoco>
  <option timestep=".02"/>
  <visual><global offwidth="160" offheight="120"/><quality shadowsize="1024"/></visual>
  <asset><material name="floor" rgba=".3 .5 .7 1" reflectance=".3"/></asset>
  <worldbody>
    <light pos="1 0 3"/>
    <camera name="side" pos="0 -2 1" xyaxes="1 0 0 0 .3 1"/>
    <geom type="plane" size="3 3 1" material="floor"/>
    <body pos="0 0 .8">
      <joint name="hinge" axis="0 1 0"/>
      <geom type="capsule" fromto="0 0 0 .5 0 0" size=".15" rgba="1 .5 0 1"/>
    </body>
  </worldbody>
  <actuator><motor joint="hinge" ctrlrange="-1 1" ctrllimited="true"/></actuator>
</mujoco>
"""


class Swing(base.Task):
    def initialize_episode(self, physics):
        physics.data.qpos[0] = self.random.uniform(-1, 1)

    def get_observation(self, physics):
        return collections.OrderedDict(angle=physics.data.qpos.copy())

    def get_reward(self, physics):
        return 0.0


def pendulum(physics=mujoco.Physics):
    """A task as the suite builds them, with no textures to prepare."""
    return control.Environment(physics.from_xml_string(XML), Swing(random=7), 0.2)


class Shapes(composer.NullTask):
    """Its model has another shape, texture and buffer in each episode."""

    def __init__(self):
        super().__init__(composer.Arena())
        model = self.root_entity.mjcf_model
        model.visual.quality.shadowsize = 1024
        model.worldbody.add('light', pos=[1, 0, 3])
        model.worldbody.add('camera', pos=[0, -2, 1], xyaxes=[1, 0, 0, 0, 0.3, 1])
        self.floor = model.worldbody.add('geom', type='plane', size=[3, 3, 1])
        body = model.worldbody.add('body', pos=[0, 0, 1])
        body.add('freejoint')
        self.geom = body.add('geom', size=[0.3] * 3)
        self.texture = model.asset.add(
            'texture', name='t', type='2d', builtin='checker', width=8, height=8
        )
        self.material = model.asset.add('material', name='m', texture=self.texture)
        self.set_timesteps(0.02, 0.02)

    def initialize_episode_mjcf(self, random):
        self.geom.type = str(random.choice(['box', 'ellipsoid']))
        self.texture.rgb1 = random.uniform(size=3)
        self.floor.material = self.material if random.randint(3) else None
        buffer = getattr(self.root_entity.mjcf_model.visual, 'global')
        buffer.offwidth, buffer.offheight = random.randint(100, 200, 2)


def shapes():
    return simulators.composed(Shapes(), steps=10)


def blind(task):
    aow.disable_cameras(task)
    return simulators.composed(task, steps=1)


def arm():
    return blind(simulators.manipulation_task())


def rodent():
    return blind(simulators.rodent_task())


def act(env, value=0.3):
    return env.step(np.full(env.action_spec().shape, value, env.action_spec().dtype))


def psnr(image, wanted):
    return 10 * np.log10(255**2 / np.mean((image - wanted.astype(float)) ** 2))


def with_views(env, views):
    """Adds an image for each set of arguments to `physics.render`."""
    for key, view in views.items():
        rest = dict(view)
        camera = {x: rest.pop(x) for x in ('height', 'width', 'camera_id')}
        env = aow.MujocoPixelWrapper(env, **camera, into=key, render_kwargs=rest)
    return env


def assert_renders_as_a_bare_twin(make, steps, **views):
    """Plays both, and returns our last observation."""
    views = {key: {**SIZE, 'camera_id': 0, **view} for key, view in views.items()}
    env, twin = with_views(make(), views), make()
    for step in range(steps):
        observation, _ = (
            (act(x) if step else x.reset()).observation for x in (env, twin)
        )
        for key, view in views.items():
            image = env.observation_spec()[key].validate(observation[key])
            assert_same(image, twin.physics.render(**view), key)
            assert observation[key].flags.c_contiguous
    return observation


def assert_cameras_and_depth_are_a_bare_twins(make, cameras, **options):
    """Plays both for a step, and across a reset."""
    env = aow.MujocoPixelWrapper(
        make(), **SIZE, camera_id=cameras, depth_into='depth', render_kwargs=options
    )
    twin, of_depth = make(), {k: x for k, x in options.items() if 'scene' in k}

    def render(**arguments):
        views = ({**SIZE, 'camera_id': x, **arguments} for x in cameras)
        return np.stack([twin.physics.render(**view) for view in views])

    for call in lambda x: x.reset(), act, lambda x: x.reset():
        observation, _ = call(env).observation, call(twin)
        depth = render(depth=True, **of_depth)[..., np.newaxis]
        assert_same(observation, {'pixels': render(**options), 'depth': depth})
        for key, spec in env.observation_spec().items():
            assert spec.validate(observation[key]).flags.c_contiguous
        assert np.ptp(depth) > 0


def assert_any_interleaving_is_right(make, seed, length):
    """Mixes our renders with others', resets, copies and changes of quality."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def any_view(height, width):
        size = random.integers(1, [height + 1, width + 1]).tolist()
        options = pick({}, {}, WIRES, *MODES.values())
        return {
            'height': size[0],
            'width': size[1],
            'camera_id': pick(0, 0, 0, -1),
        } | options

    def foreign_view():
        limits = twin.physics.model.vis.global_
        return any_view(limits.offheight, limits.offwidth)

    def advance(call):
        observation, _ = call(env).observation, call(twin)
        for key, view in views.items():
            assert_same(observation[key], twin.physics.render(**view), f'{done} {view}')

    views = {key: any_view(100, 100) for key in 'ab'}
    env, twin, kept, done = with_views(make(), views), make(), None, []
    for _ in range(length):
        move = pick('step', 'step', 'reset', 'render', 'camera', 'copy', 'quality')
        done.append(move)
        if move in ('step', 'reset'):
            advance(act if move == 'step' else lambda x: x.reset())
        elif move == 'render':
            view = foreign_view()
            assert_same(*(x.physics.render(**view) for x in (env, twin)), f'{done}')
        elif (
            move == 'camera'
        ):  # Someone else keeps a camera for as long as its physics.
            if not kept or kept[0] is not env.physics:
                view = {k: x for k, x in foreign_view().items() if k in SIZE}
                cameras = [mujoco.Camera(x.physics, **view) for x in (env, twin)]
                kept = env.physics, cameras
            assert_same(*(x.render() for x in kept[1]), f'{done}')
        elif move == 'copy' and isinstance(twin, control.Environment):
            env, twin = copy.deepcopy((env, twin))
        elif move == 'quality':
            quality = pick('fast', 'fast', 'plain')
            for lowered in env, twin:
                aow.lower_render_quality(lowered, quality)
    advance(act)
