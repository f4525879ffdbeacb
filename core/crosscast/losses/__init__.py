"""Training losses and output distributions, written once over `Ops` for any network and backend."""

from crosscast.losses.loss import Distribution, Frozen, Loss, positive

__all__ = ["Distribution", "Frozen", "Loss", "positive"]
