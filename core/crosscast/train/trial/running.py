"""The trial pass. It computes no values, so its cost does not grow with a network's widths or series."""

import inspect
import math
from collections.abc import Callable
from itertools import permutations

from crosscast.errors import UserError
from crosscast.losses.plugin import PluginLoss, Units
from crosscast.nn.layer import Context
from crosscast.nn.network import Batch, Network, Task
from crosscast.train.computation import blank_batch
from crosscast.train.trial.advice import describe, explain
from crosscast.train.trial.ops import ShapeOps
from crosscast.train.trial.place import authors_line
from crosscast.train.trial.tensor import BATCH, PortableTensor, as_tensor


def try_network(network: Network, task: Task) -> None:
    """Raises a `UserError` with the file and line of the first mistake, in training or outside it."""
    tensors = {each: PortableTensor(each.shape, name) for name, each in network.parameters().items()}
    batch = Batch(*(PortableTensor((BATCH * task.series, *each.shape[1:])) for each in blank_batch(task)))
    for drop in None, lambda x, rate: as_tensor(x):
        try:
            output = network(Context(ShapeOps(), tensors, drop), batch)
        except Exception as error:
            place = authors_line(error) or _definition(network)
            raise UserError(f"{place}: {explain(error, task.series)}") from error
        if problem := _output_problem(output, task):
            raise UserError(f"{_definition(network)}: {problem}")


def try_loss(loss: PluginLoss) -> None:
    """The same for a plugin's loss or distribution."""
    wanted, ops = (BATCH, 3, 2), ShapeOps()
    output, units = PortableTensor((*wanted, loss.outputs)), Units(*[PortableTensor((BATCH, 1, 2))] * 3)
    definition = _line_of(loss.item.log_probability if loss.distribution else loss.item.__call__)
    try:
        found = as_tensor(loss.costs(ops, output, PortableTensor(wanted), units)).sizes
    except Exception as error:
        raise UserError(f"{authors_line(error) or definition}: {explain(error, 1)}") from error
    if found != wanted:
        problem = f"it returned {describe(found, 1)}, but must return [batch, horizon=3, targets=2]"
        raise UserError(f"{definition}: {problem}. Crosscast takes the mean itself.")


def _definition(network: Network) -> str:
    return _line_of(type(network).__call__)


def _line_of(function: Callable[..., object]) -> str:
    code = inspect.unwrap(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def _output_problem(output: object, task: Task) -> str | None:
    wanted = (BATCH * task.series, task.horizon, task.targets, task.outputs)
    named = f"[batch, horizon={task.horizon}, targets={task.targets}, outputs={task.outputs}]"
    if not isinstance(output, PortableTensor):
        found = "nothing" if output is None else f"a {type(output).__name__}"
        return f"`__call__` returned {found}, but must return one tensor, {named}."
    if output.sizes == wanted:
        return None
    problem = f"`__call__` returned {describe(output.sizes, task.series)}, but must return {named}."
    if sorted(output.sizes) == sorted(wanted):
        order = next(
            each for each in permutations(range(4)) if tuple(output.sizes[at] for at in each) == wanted
        )
        return f"{problem} If its axes are swapped, end with `ops.transpose(x, {order})`."
    if math.prod(output.sizes) == math.prod(wanted):
        reshape = "ops.reshape(x, (-1, task.horizon, task.targets, task.outputs))"
        return f"{problem} If its values are in that order, end with `{reshape}`."
    return f"{problem} Size the last layer by `task.horizon`, `task.targets` and `task.outputs`."
