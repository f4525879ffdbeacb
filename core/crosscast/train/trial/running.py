"""The trial pass. It computes no values, so its cost does not grow with a network's widths or series."""

import inspect
import math
from itertools import permutations

from crosscast.errors import UserError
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


def _definition(network: Network) -> str:
    code = inspect.unwrap(type(network).__call__).__code__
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
