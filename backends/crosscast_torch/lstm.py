"""An LSTM for a stack of replicas, which torch's own kernels cannot run, with its backward pass written out.

Inside, tensors are [replicas, time, batch, features], and `to_x` is the gradient with respect to x.
"""

from typing import Any

import torch
from torch import Tensor

from crosscast_torch.replicas import by_time

aten = torch.ops.aten


class StackedLSTM(torch.autograd.Function):
    """`Ops.lstm` with a leading axis of replicas on every tensor."""

    @staticmethod
    def forward(context: Any, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        (replicas, batch, time, inputs), size = x.shape, state_weight.shape[2]
        # A step reads the last state, its input and a 1, so a single product gives all its gates.
        weight = torch.cat([state_weight, input_weight, bias[..., None]], 2).mT
        read = x.new_empty((replicas, time + 1, batch, size + inputs + 1))
        read[:, 0, :, :size], read[:, :-1, :, size:-1], read[..., -1] = 0, x.transpose(1, 2), 1
        # torch's sigmoid is three times as fast as its tanh, and tanh(x) = 2 sigmoid(2x) - 1.
        weight[..., 2 * size : 3 * size].mul_(2)
        minus_one = x.new_full((), -1)
        gates = x.new_empty((replicas, time, batch, 4 * size))
        cells, tanh_cells = (x.new_empty((replicas, steps, batch, size)) for steps in (time + 1, time))
        cells[:, 0], states = 0, read[:, 1:, :, :size]
        steps = by_time(read, gates, *gates.chunk(4, 3), cells, cells[:, 1:], tanh_cells, states)
        for index, step in enumerate(steps):
            given, every, input_gate, forget_gate, cell_gate, output_gate, last, cell, squashed, state = step
            sums = torch.bmm(given, weight) if index else torch.bmm(given[..., size:], weight[:, size:])
            torch.sigmoid(sums, out=every)
            torch.add(minus_one, cell_gate, alpha=2, out=cell_gate)
            torch.mul(forget_gate, last, out=cell).addcmul_(input_gate, cell_gate)
            torch.add(minus_one, (cell + cell).sigmoid_(), alpha=2, out=squashed)
            torch.mul(output_gate, squashed, out=state)
        context.save_for_backward(input_weight, state_weight, read, gates, cells, tanh_cells)
        return states.transpose(1, 2)

    @staticmethod
    def backward(context: Any, to_states: Tensor) -> tuple[Tensor | None, ...]:
        input_weight, state_weight, read, gates, cells, tanh_cells = context.saved_tensors
        _, batch, time, size = to_states.shape
        # Each gate's slope is found for all times at once, which leaves the loop only to scale it.
        to_gates = torch.empty_like(gates)
        (input_gate, forget_gate, cell_gate, output_gate), slopes = gates.chunk(4, 3), to_gates.chunk(4, 3)
        aten.sigmoid_backward.grad_input(cell_gate, input_gate, grad_input=slopes[0])
        aten.sigmoid_backward.grad_input(cells[:, :-1], forget_gate, grad_input=slopes[1])
        aten.tanh_backward.grad_input(input_gate, cell_gate, grad_input=slopes[2])
        aten.sigmoid_backward.grad_input(tanh_cells, output_gate, grad_input=slopes[3])
        through = aten.tanh_backward.default(output_gate, tanh_cells)
        first_three = torch.unflatten(to_gates, 3, (4, size))[..., :3, :]
        steps = by_time(to_states.transpose(1, 2), through, first_three, slopes[3], forget_gate, to_gates)
        to_cell, later = torch.zeros_like(cells[:, 0]), None
        for outer, via, three, fourth, kept, every in reversed(steps):
            to_state = outer if later is None else torch.bmm(later, state_weight).add_(outer)
            three.mul_(to_cell.addcmul_(to_state, via)[:, :, None])
            fourth.mul_(to_state)
            to_cell.mul_(kept)
            later = every
        to_sums, to_x = to_gates.flatten(1, 2), None
        to_weight = torch.bmm(read[:, :-1].flatten(1, 2).mT, to_sums).mT
        if context.needs_input_grad[0]:
            to_x = torch.unflatten(torch.bmm(to_sums, input_weight), 1, (time, batch)).transpose(1, 2)
        return to_x, to_weight[..., size:-1], to_weight[..., :size], to_weight[..., -1]
