"""The operations on JAX arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from crosscast.nn import Ops, Tensor


class JaxOps(Ops):
    take = staticmethod(lambda x, indices, axis=0: jnp.take(x, indices, axis))
    reshape = staticmethod(jnp.reshape)
    transpose = staticmethod(jnp.transpose)
    concat = staticmethod(jnp.concatenate)
    sum = staticmethod(lambda x, axis=None, keepdims=False: jnp.sum(x, axis, keepdims=keepdims))
    mean = staticmethod(lambda x, axis=None, keepdims=False: jnp.mean(x, axis, keepdims=keepdims))
    max = staticmethod(lambda x, axis, keepdims=False: jnp.max(x, axis, keepdims=keepdims))
    clip = staticmethod(lambda x, low, high: jnp.clip(x, low, high))
    abs = staticmethod(jnp.abs)
    sqrt = staticmethod(jnp.sqrt)
    exp = staticmethod(jnp.exp)
    log = staticmethod(jnp.log)
    erf = staticmethod(jax.lax.erf)
    tanh = staticmethod(jnp.tanh)
    sigmoid = staticmethod(jax.nn.sigmoid)
    relu = staticmethod(jax.nn.relu)

    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        with jax.ensure_compile_time_eval():  # a constant may be kept, and used by a later trace
            return jnp.array(array, jnp.int32 if array.dtype.kind in "iu" else jnp.float32)

    def differentiate(
        self, function: Callable[[Sequence[Tensor]], tuple[Tensor, Any]], inputs: Sequence[Tensor]
    ) -> tuple[tuple[Tensor, Any], Sequence[Tensor]]:
        value, pull_back, others = jax.vjp(function, inputs, has_aux=True)
        return (value, others), pull_back(jnp.ones_like(value))[0]

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        """Optional. The composed form is unrolled, which takes JAX long to compile."""

        def advance(carried: tuple[Tensor, Tensor], driven: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
            state, cell = carried
            gates = jnp.split(driven + self.linear(state, state_weight), 4, axis=1)
            cell = self.sigmoid(gates[1]) * cell + self.sigmoid(gates[0]) * self.tanh(gates[2])
            state = self.sigmoid(gates[3]) * self.tanh(cell)
            return (state, cell), state

        zeros = jnp.zeros((len(x), state_weight.shape[1]))
        _, states = jax.lax.scan(advance, (zeros, zeros), self.linear(x, input_weight, bias).swapaxes(0, 1))
        return states.swapaxes(0, 1)
