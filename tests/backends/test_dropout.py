"""The dropout hash: its range, and how well it mixes in long batches. test_formulas.py has the short ones."""

import numpy as np
import pytest

from crosscast.check.backend import CHECKS
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.train import dropout
from crosscast.train.dropout import PIECE, Masks, step_keys
from crosscast.train.numpy_backend import NumpyBackend

ROWS = 100_000


class Narrow(NumpyOps):
    """Indices of a given type, which wrap or round as they would on a backend."""

    def __init__(self, kind):
        super().__init__(np.float32)
        self.kind = kind

    def constant(self, values):
        array = super().constant(values)
        return array.astype(self.kind) if array.dtype.kind == "i" else array

    def take(self, x, indices, axis=0):
        return super().take(x, indices.astype(int), axis)


def check_masks(kind):
    backend = NumpyBackend()
    backend.trains, backend.ops = True, Narrow(kind)
    CHECKS["dropout_masks_match_the_reference"](backend)


@pytest.fixture(scope="module")
def signs():
    """[steps, layers, rows, pieces, units] 1 where a unit is kept, and -1 where it is dropped."""
    masks, ones = Masks(Narrow(np.int32)), np.ones((ROWS, 3, PIECE), np.float32)
    droppers = map(masks.dropper, step_keys(0, 0, 4))
    return np.array([[(drop(ones, 0.5)[..., :8] - 1).astype(np.int8) for _ in range(2)] for drop in droppers])


def test_the_largest_intermediates_fit_32_bits():
    residue, factor, key = max(dropout.ROW_PRIMES) - 1, dropout.FACTORS - 1, dropout.KEYS - 1
    assert max(residue * residue + key, 2 * residue * factor) < 2**31
    assert step_keys(0, 0, 10_000).max() <= key


def test_32_bit_indices_give_the_same_masks():
    check_masks(np.int32)


def test_the_check_catches_a_hash_that_overflows_32_bits(monkeypatch):
    monkeypatch.setattr(dropout, "FACTORS", 2**16)
    check_masks(np.int64)
    with pytest.raises(AssertionError, match="masks are wrong"):
        check_masks(np.int32)


def test_the_check_catches_indices_kept_as_floats():
    with pytest.raises(AssertionError, match="masks are wrong"):
        check_masks(np.float32)


def test_steps_layers_pieces_and_units_are_independent(signs):
    columns = np.moveaxis(signs, 2, 0).reshape(ROWS, -1).astype(np.float32)
    assert np.abs(columns.mean(0)).max() < 0.025
    # Two units of one piece share a table of 4,096 patterns, whose own correlations are about 1/64.
    assert np.abs(columns.T @ columns / ROWS - np.eye(columns.shape[1])).max() < 0.06
    first_units = columns[:, ::8]
    assert np.abs(first_units.T @ first_units / ROWS - np.eye(first_units.shape[1])).max() < 0.015


@pytest.mark.parametrize(
    "distance", [1, 2, 30, 4096, *dropout.ROW_PRIMES, 2**15, dropout.MIXING_PRIME, 2**16]
)
def test_rows_are_independent_at_any_distance(signs, distance):
    assert abs((signs[:, :, distance:] * signs[:, :, :-distance]).mean()) < 0.005


def test_no_two_rows_of_a_long_batch_share_a_mask():
    mask = Masks(NumpyOps(np.float32)).dropper(step_keys(1, 0, 1)[0])(
        np.ones((ROWS, 4 * PIECE), np.float32), 0.5
    )
    assert len({row.tobytes() for row in np.packbits(mask > 0, axis=1)}) == ROWS
