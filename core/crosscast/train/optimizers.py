"""The optimisers, clipping and weight averaging, on a flat vector of parameters or a stack of them."""

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Objective

EPSILON = 1e-8

State = dict[str, Tensor]
"""One replica's "parameters", the optimiser's vectors of the same length, and each buffer."""


def initial_state(objective: Objective, parameters: Floats) -> dict[str, Floats]:
    state = {"parameters": parameters}
    if objective.optimizer in ("adam", "adamw") or objective.momentum:
        state["momentum"] = np.zeros_like(parameters)
    if objective.optimizer != "sgd":
        state["squares"] = np.zeros_like(parameters)
    if objective.average is not None:
        state["average"] = parameters.copy()
    return state


def coefficients(objective: Objective, counts: Ints, rates: Floats) -> Floats:
    """[steps, 4] All that depends on the step count, worked out on the host so that every step is alike."""
    size, epsilon = rates, np.full(len(rates), EPSILON)
    if objective.optimizer in ("adam", "adamw"):
        first, second = (1 - beta ** (counts + 1.0) for beta in objective.betas)
        size, epsilon = rates * np.sqrt(second) / first, epsilon * np.sqrt(second)
    share = 1 - np.minimum(objective.average or 0.0, (1 + counts) / (10 + counts))
    return np.stack([size, epsilon, 1 - rates * objective.weight_decay, share], axis=1)


def update(ops: Ops, objective: Objective, state: State, gradient: Tensor, row: Tensor) -> State:
    """The vectors that change in one step, given that step's row of `coefficients`."""
    size, epsilon, shrink, share = ops.split(row, (1, 1, 1, 1))
    parameters = state["parameters"]
    if objective.clip is not None:
        norm = ops.sqrt(ops.sum(gradient * gradient, -1, keepdims=True))
        gradient = gradient * ops.clip(objective.clip / (norm + 1e-6), None, 1.0)
    if objective.weight_decay and objective.optimizer == "adamw":
        parameters = parameters * shrink
    elif objective.weight_decay:
        gradient = gradient + objective.weight_decay * parameters
    changed: State = {}
    if objective.optimizer in ("adam", "adamw"):
        moments = state["momentum"], state["squares"]
        stepped = ops.adam(parameters, gradient, moments, objective.betas, size, epsilon)
        changed["parameters"], changed["momentum"], changed["squares"] = stepped
    else:
        if objective.optimizer == "rmsprop":
            changed["squares"] = ops.blend(state["squares"], gradient * gradient, 1 - objective.alpha)
            gradient = gradient / (ops.sqrt(changed["squares"]) + epsilon)
        if objective.momentum:
            gradient = changed["momentum"] = objective.momentum * state["momentum"] + gradient
        changed["parameters"] = parameters - size * gradient
    if objective.average is not None:
        changed["average"] = ops.blend(state["average"], changed["parameters"], share)
    return changed
