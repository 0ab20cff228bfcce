"""Keys: making them, deriving more from one, and the process's stream for draws without a seed."""

import os
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import imported_backends, interpreter, load_imported, owner_of
from probabstract.random.bits import threefry
from probabstract.runtime.arrays import is_array, is_native, on_host
from probabstract.runtime.placement import decide, host
from probabstract.runtime.trees import Node

Seed: TypeAlias = Any
"""An integer, a `Key`, a JAX key, or None for the process's stream."""

# Samplers count their attempts upward from 0 in the counter's second word, so these never meet a draw.
_SPLITTING, _FOLDING = -1, -2


class Key(Node):
    """Two 32-bit words that fix a set of draws. `split` gives a stack of keys, which unpacks and indexes."""

    def __init__(self, words: Array) -> None:
        self.words = words

    def tree_flatten(self) -> tuple[Sequence[Any], Hashable]:
        return [self.words], None

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        return cls(children[0])

    def __len__(self) -> int:
        if self.words.ndim == 1:
            raise TypeError("this is one key: pa.random.split makes several")
        return self.words.shape[0]

    def __getitem__(self, index: Any) -> "Key":
        if isinstance(index, int) and not -len(self) <= index < len(self):
            raise IndexError(f"there are {len(self)} keys, so none has the index {index}")
        if not is_native(self.words):
            return Key(self.words[index])
        return Key(decide([self.words]).run(lambda: self.words[index, ...]))

    def __iter__(self) -> Iterator["Key"]:
        return iter([self[index] for index in range(len(self))])

    def __repr__(self) -> str:
        seen = ops.peek(self.words)
        return f"Key({'<traced>' if seen is None else seen.view(np.uint32).tolist()})"


def _signed_words(number: int) -> tuple[int, int]:
    return (number // 2**32 + 2**31) % 2**32 - 2**31, (number + 2**31) % 2**32 - 2**31


def key(seed: int) -> Key:
    """The key that `seed=` makes of an integer. It has the same words as JAX's key of that integer."""
    if isinstance(seed, np.integer):
        seed = int(seed)
    if not isinstance(seed, int):
        return as_key(seed)
    if not -(2**63) <= seed < 2**64:
        raise ValueError(f"a seed must fit in 64 bits, got {seed}")
    load_imported()
    return Key(np.array(_signed_words(seed), dtype=np.int32))


def as_key(seed: Seed) -> Key:
    """Whatever `seed=` takes, as one key."""
    if seed is None:
        return _fresh_key()
    if isinstance(seed, (int, np.integer)):
        return key(int(seed))
    words = seed.words if isinstance(seed, Key) else _words_of(seed)
    if ops.shape(words) != (2,):
        raise ValueError(f"a seed is one key of two words, but this has the shape {ops.shape(words)}")
    return seed if isinstance(seed, Key) else Key(words)


def _words_of(seed: Any) -> Array:
    owner = owner_of(type(seed))
    if not (owner or isinstance(seed, (list, tuple)) or is_array(seed)) or "float" in (dtype := ops.dtype_of(seed)):
        raise TypeError(f"a seed is an integer or a key, not {seed!r:.60}")
    if owner is None or ("int" in dtype and ops.shape(seed) == () and ops.peek(seed) is not None):
        values = ops.peek(seed) if owner else on_host(seed)
        assert values is not None
        return key(int(values)).words if values.ndim == 0 else values.astype(np.int32)
    words = owner.key_words(seed)
    if words.ndim == 0:
        words = ops.stack([ops.where(seed < 0, -1, ops.zeros_like(words)), words])
    seen = ops.peek(words)
    return words if seen is None else seen  # neutral if possible, so that it can seed any backend


def _derived(parent: Key, counters: Callable[[], Array], purpose: int, data: Array = 0) -> Key:
    stays_neutral = not (is_native(parent.words) or is_native(data) or is_interpreted())

    def derive() -> Key:
        words = ops.asarray(parent.words)
        return Key(ops.stack(threefry(words[0], words[1], counters(), ops.asarray(purpose, dtype="int32")), -1))

    return (host() if stays_neutral else decide([parent.words, data])).run(derive)


def split(seed: Seed, count: int = 2) -> Key:
    """A stack of `count` independent keys."""
    return _derived(as_key(seed), lambda: ops.arange(count, dtype="int32"), _SPLITTING)


def fold_in(seed: Seed, data: Array) -> Key:
    """An independent key for each value of the integer `data`, such as a step's number."""
    if isinstance(data, int) and not -(2**31) <= data < 2**31:
        high, low = _signed_words(data)
        return fold_in(fold_in(split(seed)[0], high), low)
    return _derived(as_key(seed), lambda: ops.astype(data, "int32"), _FOLDING, data)


_stream = SimpleNamespace(generator=random.Random(), forks=0)


def set_seed(seed: int) -> None:
    """Restart the stream that draws without a seed take their keys from."""
    _stream.generator, _stream.forks = random.Random(repr(key(seed))), 0


def _fresh_key() -> Key:
    for backend in [interpreter()] if is_interpreted() else imported_backends():
        if backend.is_tracing():
            words = backend.traced_entropy()
            if words is None:
                raise RuntimeError(
                    f"a draw without a seed would be frozen into the function that {backend.name} is compiling. "
                    "Pass a key in as an argument (pa.random.key, pa.random.split) and give it as seed=."
                )
            return Key(words)
    return key(_stream.generator.getrandbits(64))


def _count_fork() -> None:
    _stream.forks += 1


def _branch_stream() -> None:
    _stream.generator, _stream.forks = random.Random(f"{_stream.generator.getrandbits(128)} {_stream.forks}"), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork, after_in_child=_branch_stream)
