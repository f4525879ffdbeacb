"""Dropout masks that are the same on every backend, and cost less than drawing random numbers.

A mask is put together from pieces of one table of ready patterns. An integer hash of the step's key, the
layer, the row and the place in the row picks each piece, so no random state lives on the device and a row's
mask does not depend on the length of its batch. Every intermediate of the hash fits a signed 32-bit integer.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import count

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.nn.ops import Ops, Tensor

PATTERNS, PIECE = 4096, 64
ROW_PRIMES = (32749, 32719)
"""A row's two residues tell a billion rows apart. A residue times a factor is below 2**30."""
FACTORS, KEYS = 2**15, 2**30
MIXING_PRIME = 10 * PATTERNS + 1  # so that its residues fall evenly on the patterns


def step_keys(seed: int, first: int, steps: int) -> Ints:
    """[steps, 2] The keys of consecutive steps, which are the same however the steps are grouped."""
    stream = np.random.PCG64([seed, KEYS]).advance(2 * first)
    return (stream.random_raw((steps, 2)) % KEYS).astype(np.int64)


class Masks:
    """The tables on one device."""

    def __init__(self, ops: Ops) -> None:
        self.ops = ops
        self.patterns = cache(lambda rate: ops.constant(_patterns(rate)))
        self.factors = cache(lambda layer, pieces: tuple(map(ops.constant, _factors(layer, pieces))))
        self.primes = cache(lambda: ops.constant(np.reshape(ROW_PRIMES, (2, 1, 1))))

    def dropper(self, key: Tensor) -> Callable[[Tensor, float], Tensor]:
        """`Context.drop` for one forward pass."""
        ops, layers = self.ops, count()
        by_length: dict[object, Tensor] = {}

        def scrambled(x: Tensor) -> Tensor:
            # Layers share the result, unless their length is unknown while a backend traces them.
            length = x.shape[0] if isinstance(x.shape[0], int) else object()
            if length not in by_length:
                by_length[length] = self._scramble(ops.rows(x), key)
            return by_length[length]

        def drop(x: Tensor, rate: float) -> Tensor:
            size = math.prod(x.shape[1:])
            if not size:
                return x
            pieces = -(-size // PIECE)
            rows, (first, second) = scrambled(x), self.factors(next(layers), pieces)
            chosen = (rows[0] * first + rows[1] * second) % MIXING_PRIME % PATTERNS
            mask = ops.reshape(ops.take(self.patterns(rate), chosen), (-1, pieces * PIECE))
            return x * ops.reshape(mask[:, :size] if size % PIECE else mask, (-1, *x.shape[1:]))

        return drop

    def _scramble(self, rows: Tensor, key: Tensor) -> Tensor:
        """[2, rows, 1] A pair of residues that differs from row to row."""
        primes, offsets = self.primes(), self.ops.reshape(key, (2, 1, 1))
        multipliers = offsets % (min(ROW_PRIMES) - 1) + 1  # never 0, which would make rows alike
        return (rows[:, None] % primes * multipliers + offsets) % primes


def _patterns(rate: float) -> Floats:
    # Every column drops the same number, so that no unit is favoured and the mean of a mask is exactly 1.
    dropped = min(round(rate * PATTERNS), PATTERNS - 1)
    column = np.where(np.arange(PATTERNS) < dropped, 0, PATTERNS / (PATTERNS - dropped))
    return np.random.default_rng(0).permuted(np.tile(column[:, None], PIECE), axis=0)


def _factors(layer: int, pieces: int) -> Ints:
    return np.random.default_rng(layer).integers(1, FACTORS, (2, pieces))
