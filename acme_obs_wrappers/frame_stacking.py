"""Stacks each observation with the ones before it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers import _migrations, checks
from acme_obs_wrappers._arrays import axes, bounds, history, selection
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.history import FillBehavior
from acme_obs_wrappers._arrays.leaf import Function, Place, copy_of
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, State, Transform

__all__ = ['FillBehavior', 'FrameStacker', 'FrameStackingWrapper']


class FrameStackingWrapper(TransformWrapper):
    """Replaces each observation with its latest frames, oldest first.

    Use it where one frame does not show the whole state, as an image shows no velocity.
    No frame crosses from one episode into the next.

    With three frames and each `fill_behavior`, across the end of an episode:

        inner   3        4 (LAST)   5 (FIRST)
        ZEROS   [0 0 3]  [0 3 4]    [0 0 5]
        FIRST   [3 3 3]  [3 3 4]    [5 5 5]

    Four frames of shape (84, 84, 3) give:

        by default         (84, 84, 3, 4), as in Acme
        flatten=True       (84, 84, 12), interleaved, as in Acme
        axis=0             (4, 84, 84, 3)
        concatenate=True   (84, 84, 12), frame after frame

    A scalar flattens or concatenates to `(num_frames,)`. Bounds are kept, and under
    ZEROS they are widened to include 0. A stacked `DiscreteArray` becomes a
    `BoundedArray`.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment({'pixels': specs.Array((84, 84, 3), 'uint8')})
        >>> aow.FrameStackingWrapper(env, 4).reset().observation['pixels'].shape
        (84, 84, 3, 4)
        >>> env = aow.FrameStackingWrapper(env, 4, concatenate=True)
        >>> env.reset().observation['pixels'].shape
        (84, 84, 12)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        num_frames: int = 4,
        flatten: bool = False,
        fill_behavior: FillBehavior | str = FillBehavior.ZEROS,
        *,
        axis: int = -1,
        concatenate: bool = False,
        keys: Keys = None,
        exclude: Keys = None,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            num_frames: How many frames to stack.
            flatten: Whether to merge the new last axis with the one before,
                interleaved as Acme does: [1, 2] and [3, 4] give [1, 3, 2, 4].
            fill_behavior: What to pad with at the start of an episode: a
                `FillBehavior`, 'zeros' or 'first'.
            axis: Where the new axis goes.
            concatenate: Whether to join whole frames along the existing `axis`
                instead: [1, 2] and [3, 4] give [1, 2, 3, 4].
            keys: Paths or globs of the leaves to stack; all by default.
            exclude: Paths or globs of leaves to leave as they are.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The arguments contradict each other, do not fit a leaf's shape,
                or need over 1 GiB of history.
        """
        super().__init__(
            environment,
            **_check(num_frames, flatten, fill_behavior, axis, concatenate),
            keys=selection.patterns('keys', keys),
            exclude=selection.patterns('exclude', exclude),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives each chosen leaf a stack."""
        nest, arguments = inner['observation'], self._arguments
        leaves = nest.select(arguments['keys'], arguments['exclude'])
        stacks = _make_stacks(leaves, arguments)
        remedy = 'Put this wrapper inside FrameStackingWrapper'
        made = {x.leaf: x.transform(x.push, remedy) for x in stacks}
        return {'observation': nest.map(made.get)}


class FrameStacker:
    """Stacks single arrays, for code that has no environment to wrap.

    Use it to serve a policy, such as on a robot, with the stacks that it was trained
    on. The first frame after a reset sets the shape and dtype of the later frames.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> stacker = aow.FrameStacker(3)
        >>> [stacker.step(frame).tolist() for frame in (1, 2, 3, 4)]
        [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4]]
        >>> stacker.reset()
        >>> stacker.step(5).tolist()
        [0, 0, 5]
    """

    def __init__(
        self,
        num_frames: int,
        flatten: bool = False,
        fill_behavior: FillBehavior | str = FillBehavior.ZEROS,
        *,
        axis: int = -1,
        concatenate: bool = False,
    ) -> None:
        """Makes an empty stacker. `FrameStackingWrapper` shows each layout.

        Args:
            num_frames: How many frames to stack.
            flatten: Whether to merge the new last axis with the one before.
            fill_behavior: What to pad with after a reset: a `FillBehavior`, 'zeros'
                or 'first'.
            axis: Where the new axis goes.
            concatenate: Whether to join whole frames along the existing `axis` instead.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The arguments contradict each other, or are out of range.
        """
        self._arguments = _check(num_frames, flatten, fill_behavior, axis, concatenate)
        self._stack: _Stack | None = None

    @property
    def num_frames(self) -> int:
        """How many frames are stacked."""
        return int(self._arguments['num_frames'])

    def reset(self) -> None:
        """Forgets all frames. Call it between episodes."""
        self._stack = None

    def step(self, frame: Any) -> npt.NDArray[Any]:
        """Adds a frame, and returns the latest frames as a fresh array."""
        stack = self._stack
        if frame is None or isinstance(frame, Mapping):
            raise TypeError(
                f'frame must be one array, got a {type(frame).__name__}. For a dict, '
                'give each key a FrameStacker of its own'
            )
        if stack is None:
            is_text = isinstance(frame, (str, bytes))  # Later text may be longer.
            frame = np.asarray(frame, object if is_text else None)
            stack = self._stack_for(specs.Array(frame.shape, frame.dtype))
        result = stack.push(frame)
        stack.commit()
        self._stack = stack
        return result

    def update_spec(self, spec: specs.Array) -> specs.Array:
        """Returns the spec of a stack of frames that fit `spec`."""
        return self._stack_for(spec).spec()

    def _stack_for(self, spec: specs.Array) -> _Stack:
        return _make_stacks([Leaf(spec, Place('frame'))], self._arguments)[0]

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        stack = attributes.pop('_stack')
        return {
            'format': _migrations.FORMAT,
            'arguments': attributes.pop('_arguments'),
            'history': stack and stack.save(),
            'attributes': attributes,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _migrations.upgrade(state, type(self))
        self.__dict__.update(state['attributes'])
        self._arguments = state['arguments']
        self._stack = None
        if (frames := state['history']) is not None:
            self._stack = self._stack_for(specs.Array(frames.shape[1:], frames.dtype))
            self._stack.restore(frames)


def _check(
    num_frames: int, flatten: bool, fill: object, axis: int, concatenate: bool
) -> dict[str, Any]:
    num_frames = checks.integer('num_frames', num_frames, minimum=1)
    history.check_size(f'num_frames={num_frames}', num_frames)
    arguments = {
        'num_frames': num_frames,
        'flatten': checks.flag('flatten', flatten),
        'fill_behavior': history.check_fill(fill),
        'axis': checks.integer('axis', axis),
        'concatenate': checks.flag('concatenate', concatenate),
    }
    if flatten and (concatenate or axis != -1):
        raise ValueError(
            f'flatten=True cannot be combined with axis or concatenate, got {axis=} '
            f'and {concatenate=}. Leave out flatten'
        )
    return arguments


def _make_stacks(leaves: list[Leaf], arguments: Mapping[str, Any]) -> list[_Stack]:
    count = arguments['num_frames']
    history.check_size(f'num_frames={count}', count, history.frame_bytes(leaves))
    return [_Stack(leaf, arguments) for leaf in leaves]


def _arrange(leaf: Leaf, arguments: Mapping[str, Any]) -> tuple[int, tuple[int, ...]]:
    """Returns the axis on which to stack a leaf, and the shape to give the stack."""
    shape, count = leaf.shape, arguments['num_frames']
    concatenate, name = arguments['concatenate'], f'{leaf.label} of shape {shape}: axis'
    num_axes = len(shape) if concatenate and shape else len(shape) + 1
    axis = checks.integer(name, arguments['axis'], -num_axes, num_axes - 1) % num_axes
    if shape and concatenate:
        return axis, (*shape[:axis], count * shape[axis], *shape[axis + 1 :])
    if shape and arguments['flatten']:
        return axis, (*shape[:-1], shape[-1] * count)
    return axis, (*shape[:axis], count, *shape[axis:])


class _Stack(State):
    """One leaf's history, kept in the same layout in which it is returned.

    `push` writes the newest slot and copies the stack. `commit` then shifts every frame
    with one move of the flat memory, which is far cheaper than stacking them again.
    """

    def __init__(self, leaf: Leaf, arguments: Mapping[str, Any]) -> None:
        super().__init__(leaf)
        self.leaf = leaf
        self._fill = arguments['fill_behavior']
        self._axis, shape = _arrange(leaf, arguments)
        before, after = leaf.shape[: self._axis], leaf.shape[self._axis :]
        stacked = np.zeros((*before, arguments['num_frames'], *after), leaf.dtype)
        # The rest are views of `stacked`, made once.
        self._output = stacked.reshape(shape)
        self._frames = np.moveaxis(stacked, self._axis, 0)
        self._newest = self._frames[-1, ...]
        flat, stride = stacked.reshape(-1), math.prod(after)
        self._older, self._newer = flat[: flat.size - stride], flat[stride:]
        self._is_empty = True

    def spec(self) -> specs.Array:
        def repeat(bound: Array) -> Array:
            frames = np.broadcast_to(bound, self._frames.shape)
            return np.moveaxis(frames, 0, self._axis).reshape(self._output.shape)

        leaf = self.leaf
        limits = history.padded_bounds(leaf, self._fill)
        limits = bounds.rearranged(limits, leaf.shape, repeat)
        return bounds.rewrite(leaf.spec, self._output.shape, leaf.dtype, limits)

    def transform(self, apply: Function, remedy: str) -> Transform:
        """The leaf's transform. `remedy` is for wrappers that cannot read the stack."""
        known, shape = axes.of(self.leaf), self._output.shape
        if shape != self.leaf.shape:
            joined = len(shape) == len(self.leaf.shape)
            known = known.stacked(
                min(self._axis, len(shape) - 1), remedy, joined=joined
            )
        return known.attach(Transform(self.spec(), apply, [self]))

    def push(self, frame: Any) -> Array:
        frame = self.leaf.read(frame)
        if frame.dtype.hasobject:
            frame = copy_of(frame)
        if self._is_empty:
            padding = history.padding(frame, self._fill)
            # A single value fills the contiguous output faster than the strided frames.
            (self._frames if padding.ndim else self._output)[...] = padding
        self._newest[...] = frame
        return copy_of(self._output)

    def commit(self) -> None:
        self._older[...] = self._newer
        self._is_empty = False

    def clear(self) -> None:
        self._is_empty = True

    def save(self) -> Array:
        return self._frames[:-1].copy()

    def restore(self, saved: Array) -> None:
        self._frames[:-1] = saved
        self._is_empty = False
