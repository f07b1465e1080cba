"""The toolkit for writing wrappers. Nothing here depends on an environment.

A `Nest` holds the inner specs of the observation, action, reward or discount. A wrapper
turns it into a `Transform`: a new spec, a function of values, and any `State` that the
function remembers. `stateless` and `stateful` make the transform of one `Leaf`, and
`Nest.map` gathers those into the transform of a nest.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers._arrays import casting, containers, nests, selection, sums
from acme_obs_wrappers._arrays.leaf import Leaf, Place, copy_of, unchanged
from acme_obs_wrappers._arrays.selection import Keys

__all__ = ['Keys', 'Leaf', 'Nest', 'State', 'Transform', 'stateful', 'stateless']


class Transform:
    """What a wrapper does to a leaf or a nest: a new spec, and a function of values.

    `TransformWrapper.make_transforms` returns these. `stateless` and `stateful` make
    one that also checks and copies values.

    Attributes:
        spec: The spec that the wrapper shows.
        apply: Turns an inner value into an outer one; for actions, outer into inner.
            By default values pass unchanged. Nothing is checked or copied for `apply`,
            so it must not edit its argument, or return an array that it keeps.
        states: The `State` objects that `apply` uses.
        inverse: For actions, turns an inner action into the outer one, or is None.
            `replay` needs it to run the wrapper on recorded actions.

    Example:
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> negate = transforms.Transform(specs.Array((), float), lambda x: -x)
        >>> negate.apply(2.0)
        -2.0
    """

    inverse: Callable[[Any], Any] | None = None
    _axes: Mapping[int, Any] = {}  # By the id of a leaf's spec. See `Axes.attach`.

    def __init__(
        self,
        spec: Any,
        apply: Callable[[Any], Any] = unchanged,
        states: Iterable[State] = (),
        *,
        inverse: Callable[[Any], Any] | None = None,
    ) -> None:
        """Makes a transform with the attributes above."""
        self.spec = spec
        self.apply = apply
        self.states = tuple(states)
        self.inverse = inverse or (unchanged if apply is unchanged else None)


class State:
    """What a transform remembers between steps. The wrapper calls its methods.

    A step has two phases. Functions change `value` freely. `commit` keeps the change
    only once the whole timestep is accepted. `commit` pickles `value`, so for a large
    state, write a subclass that updates its own arrays in place.

    Attributes:
        owner: The leaf or nest under whose path the state is stored.
        lasting: Whether the state is kept from one episode to the next.
        value: Anything that pickles.

    Example:
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> count = transforms.State(transforms.Nest(specs.Array((), float)), 0)
        >>> count.value += 1
        >>> count.commit()  # The step succeeded.
        >>> count.value += 1
        >>> count.undo()  # The step raised.
        >>> count.value
        1
    """

    def __init__(
        self, owner: Leaf | Nest, initial: Any = None, *, lasting: bool = False
    ) -> None:
        """Starts `value` as a copy of `initial`."""
        self.owner = owner
        self.lasting = lasting
        self.__initial = self.__kept = pickle.dumps(initial)
        self.value: Any = pickle.loads(self.__kept)

    def clear(self) -> None:
        """Forgets the episode. It is not called on a lasting state."""
        self.__kept = self.__initial
        self.undo()

    def commit(self) -> None:
        """Keeps the changes of this step."""
        self.__kept = pickle.dumps(self.value)

    def undo(self) -> None:
        """Drops the changes of a step that failed, or whose action was ignored."""
        self.value = pickle.loads(self.__kept)

    def save(self) -> Any:
        """Returns a copy of what is kept, to go into the wrapper's pickle."""
        return pickle.loads(self.__kept)

    def restore(self, saved: Any) -> None:
        """Restores what `save` returned."""
        self.__kept = pickle.dumps(saved)
        self.undo()


class Nest:
    """The inner specs of the observation, the action, the reward or the discount.

    A nest is one array, or any dicts, lists and tuples that contain arrays. This class
    selects its leaves, and builds the `Transform` of the nest from its leaves' own.

    Attributes:
        leaves: Its leaves, in the spec's order.
        flatten: Checks a nest of values, and returns the value of each leaf.
        unflatten: Puts one value for each leaf into fresh containers.

    Example:
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> number = specs.Array((), float)
        >>> nest = transforms.Nest({'position': number, 'velocity': number})
        >>> def double(leaf):
        ...     return transforms.Transform(leaf.spec, lambda x: 2 * x)
        >>> nest.map(double, keys='vel*').apply({'position': 1.0, 'velocity': 3.0})
        {'position': 1.0, 'velocity': 6.0}
    """

    # After construction an excluded leaf may vanish, as a stopped camera does.
    _is_original = True
    # For `stop_rendering`: the leaves under each of `keys`, and the keys added.
    _named: frozenset[frozenset[tuple[Any, ...]]] = frozenset()
    _added: frozenset[tuple[Any, ...]] = frozenset()

    def __init__(self, spec: Any, role: str = 'observation') -> None:
        """Takes any nest of specs, and what to call it in errors."""
        self._layout = layout = nests.parse(spec, Place(role))
        self.leaves: Sequence[Leaf] = layout.leaves
        self.flatten: Callable[[Any], Sequence[Any]] = layout.flatten
        self.unflatten: Callable[[Iterable[Any]], Any] = layout.unflatten

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.unflatten(self.leaves), self._layout.place.role)

    @property
    def spec(self) -> Any:
        """The specs, in fresh containers."""
        return self.unflatten([leaf.spec for leaf in self.leaves])

    @property
    def paths(self) -> list[str]:
        """The paths that `keys` can name, for use in error messages."""
        return selection.paths(self.leaves)

    def fill(self, number: float) -> Any:
        """Returns values in which every element is one number, as `fit` gives them."""
        return self.unflatten(
            casting.plain(leaf.read(np.full(leaf.shape, number)))
            if number
            else casting.plain(np.zeros(leaf.shape, leaf.dtype))
            for leaf in self.leaves
        )

    def fit(self, values: Any) -> Any:
        """Returns fresh values in the specs' dtypes. Scalars come as NumPy's scalars.

        Raises:
            ValueError: A key or a shape is wrong, or a dtype cannot hold its value.
        """
        return self.unflatten(map(_fit, self.leaves, self.flatten(values)))

    def add(self, total: Any, *values: Any) -> Any:
        """Returns a total with some nests of values added to it, leaf by leaf.

        Start from `fill(0)`. The total is kept in 64 bits, so that a long sum loses
        nothing. `fit` brings it back to the specs' dtypes.

        Raises:
            ValueError: A value does not fit its spec, or the sum overflows.
        """
        rows = zip(self.leaves, *map(self.flatten, (total, *values)))
        return self.unflatten(sums.add(leaf, x, terms) for leaf, x, *terms in rows)

    def select(self, keys: Keys = None, exclude: Keys = None) -> list[Leaf]:
        """Returns the leaves that paths or globs choose, in the spec's order.

        docs/core.md says how `keys` and `exclude` match.

        Raises:
            ValueError: `keys` is empty, or a string matches nothing.
        """
        chosen = set(self.leaves)
        if (patterns := selection.patterns('keys', keys)) is not None:
            if not patterns:
                raise ValueError('keys is empty. To select everything, pass None')
            groups = selection.match_each(self.leaves, patterns, strict=True)
            self._named |= {frozenset(x.place.keys for x in xs) for xs in groups}
            chosen = set().union(*groups)
        if patterns := selection.patterns('exclude', exclude):
            chosen -= selection.match(self.leaves, patterns, strict=self._is_original)
        return [leaf for leaf in self.leaves if leaf in chosen]

    def map(
        self,
        make: Callable[[Leaf], Transform | None],
        keys: Keys = None,
        exclude: Keys = None,
    ) -> Transform:
        """Returns a transform of the nest that works leaf by leaf.

        Args:
            make: Returns a leaf's transform, or None to pass the leaf on uncopied.
                If it raises a ValueError, the leaf's name is added for you.
            keys: Paths or globs of the leaves to transform; all by default.
            exclude: Paths or globs of leaves to pass on.
        """
        made = {}
        for leaf in self.select(keys, exclude):
            try:
                if transform := make(leaf):
                    made[leaf] = transform
            except ValueError as error:
                if str(error).startswith(f'{leaf.label}: '):
                    raise
                raise ValueError(f'{leaf.label}: {error}') from error
        result = Transform(
            self.unflatten(made.get(leaf, leaf).spec for leaf in self.leaves),
            self._layout.mapper({leaf: x.apply for leaf, x in made.items()}),
            [state for transform in made.values() for state in transform.states],
        )
        inverses = {leaf: x.inverse for leaf, x in made.items() if x.inverse}
        if len(inverses) == len(made):
            result.inverse = self._layout.mapper(inverses)
        result._axes = {k: v for x in made.values() for k, v in x._axes.items()}
        return result

    def drop(self, leaves: Collection[Leaf] = ()) -> Transform:
        """Returns a transform that drops `leaves`, and passes the rest on uncopied."""
        apply = self._layout.mapper({}, set(leaves))
        return Transform(apply(self.spec), apply)

    def extend(
        self,
        added: Mapping[str, Any],
        make: Callable[[Sequence[Any]], Iterable[Any]],
        consumed: Sequence[Leaf] = (),
    ) -> Transform:
        """Returns a transform that adds keys after the others, which pass on uncopied.

        Args:
            added: The spec of each new key.
            make: Takes the values of `consumed`, and returns a fresh one for each key.
            consumed: The leaves that the new values are made from. They are left out.

        Raises:
            ValueError: The nest has no keys, or already has one of the new keys.
        """
        layout, keys, rest = self._layout, list(added), self.drop(consumed)
        role = layout.place.role
        if isinstance(layout, nests.LeafLayout) or not layout.is_named:
            kind = 'bare array' if isinstance(layout, nests.LeafLayout) else 'list'
            raise ValueError(f'Adding {keys} needs an {role} with keys, not a {kind}')
        if clashes := [key for key in keys if key in containers.by_key(rest.spec)]:
            raise ValueError(f'Adding {keys} would overwrite {role} {clashes[0]!r}')
        pick = nests.picker(self.leaves, self.flatten, consumed)
        self._added |= {(key,) for key in added}

        def join(others: Any, values: Iterable[Any]) -> Any:
            return layout.join({**containers.by_key(others), **dict(zip(keys, values))})

        return Transform(
            join(rest.spec, added.values()),
            lambda value: join(rest.apply(value), make(pick(value))),
        )


def stateless(
    leaf: Leaf,
    spec: specs.Array,
    function: Callable[[npt.NDArray[Any]], npt.ArrayLike],
) -> Transform:
    """Makes the transform of a leaf from a function of its value.

    Args:
        leaf: The leaf.
        spec: The spec to show for it.
        function: Takes a checked, read-only array. Its result is checked for shape,
            cast and copied, but is not checked against the spec's bounds.

    Example:
        >>> import numpy as np
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> (leaf,) = transforms.Nest(specs.Array((2,), float)).leaves
        >>> transforms.stateless(leaf, leaf.spec, np.square).apply([2, 3]).tolist()
        [4.0, 9.0]
    """
    source, target = _ends(leaf, spec)
    is_action = leaf.place.role == 'action'

    def apply(value: Any) -> Any:
        view = source.read(value, True).view()
        view.setflags(write=False)
        result = copy_of(target.read(function(view), True))
        # Unlike a 0-d array, a scalar action can serve as a dict key.
        return casting.plain(result) if is_action else result

    return Transform(spec, apply)


def stateful(
    leaf: Leaf,
    spec: specs.Array,
    update: Callable[[Any, npt.NDArray[Any]], tuple[Any, npt.ArrayLike]],
    initial: Any = None,
    *,
    lasting: bool = False,
) -> Transform:
    """Makes the transform of a leaf from a function of a state and its value.

    Args:
        leaf: The leaf, whose shape must be fixed.
        spec: The spec to show for it.
        update: Takes the state and a copy of the value, and returns the new state and
            the result. It may change either in place: a failed step is undone.
        initial: The initial state. Anything that pickles; each leaf gets a copy.
        lasting: Whether to keep the state across episodes, instead of resetting it.

    Example:
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> (leaf,) = transforms.Nest(specs.Array((), float)).leaves
        >>> def change(previous, value):
        ...     return value, value - previous
        >>> transform = transforms.stateful(leaf, leaf.spec, change, initial=0.0)
        >>> [float(transform.apply(x)) for x in (1.0, 4.0, 9.0)]
        [1.0, 3.0, 5.0]
    """
    state, source = State(leaf, initial, lasting=lasting), _ends(leaf, spec)[0]

    def function(value: npt.NDArray[Any]) -> npt.ArrayLike:
        pair = update(state.value, copy_of(source.read(value)))
        if isinstance(pair, np.ndarray):  # One of length 2 would unpack silently.
            raise TypeError('update must return (state, result), got one array')
        state.value, result = pair
        return result

    return Transform(spec, stateless(leaf, spec, function).apply, [state])


def _fit(leaf: Leaf, value: Any) -> Any:
    return casting.plain(copy_of(leaf.read(value, dynamic=True)))


def _ends(leaf: Leaf, spec: specs.Array) -> tuple[Leaf, Leaf]:
    """The leaves that a function's argument and its result must fit."""
    role = leaf.place.role
    result = leaf.place._replace(role=f'transformed {role}')
    if not isinstance(spec, specs.Array):
        raise TypeError(f'{result}: expected a dm_env spec, got {spec!r}')
    if role == 'action':
        return Leaf(spec, leaf.place), Leaf(leaf.spec, result)
    return leaf, Leaf(spec, result)
