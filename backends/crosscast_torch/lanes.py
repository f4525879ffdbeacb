"""Parts of a batch side by side, each on one thread.

OpenMP's threads meet several times at every step of an LSTM. They gain nothing on cores that share no cache,
and stall when another program has one. Lanes meet once in a training step.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from operator import itemgetter

import torch

from crosscast.interface.backends import Cost, Feed, State, Tensors, map_examples
from crosscast.nn import Tensor
from crosscast_torch.ops import LANE
from crosscast_torch.processor import count_threads
from crosscast_torch.stacking import StackingStep
from crosscast_torch.thresholds import FEWEST_LANE_ROWS, MOST_LANES, PRODUCTS_PER_LANE


def count_lanes(cost: Cost, rows: int, threads: int) -> int:
    """One, unless they would keep as many threads busy as OpenMP could."""
    lanes = min(cost.products * rows // PRODUCTS_PER_LANE, rows // FEWEST_LANE_ROWS, MOST_LANES, threads)
    return lanes if "lstm" in cost.kernels and lanes >= count_threads(cost, rows, threads) else 1


class LanedStep(StackingStep):
    """The weights of a feed already sum to 1 over its batch, so the lanes' losses and gradients add up."""

    lanes = 1
    together = 1
    """The rows that a joint network reads at once, which stay in one lane."""

    def gradient(self, state: State, feed: Feed) -> tuple[Tensor, Tensor, Tensors]:
        groups = len(feed.examples.target) // self.together
        if self.lanes == 1 or groups < self.lanes:
            return super().gradient(state, feed)
        first, *others = pairwise(
            groups * lane // self.lanes * self.together for lane in range(self.lanes + 1)
        )
        running = [_threads().submit(self._lane, state, feed, *each) for each in others]
        loss, total = self._lane(state, feed, *first)
        for each in running:
            more, gradient = each.result()
            loss, total = loss + more, total.add_(gradient)
        return loss, total, {}

    def _lane(self, state: State, feed: Feed, start: int, stop: int) -> tuple[Tensor, Tensor]:
        examples = map_examples(itemgetter(slice(start, stop)), feed.examples)
        token = LANE.set((start, stop - start))
        try:
            return super().gradient(state, feed._replace(examples=examples))[:2]
        finally:
            LANE.reset(token)


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_LANES - 1, "lane", torch.set_num_threads, (1,))
