"""Self-attention and the Transformer's encoder layer (Vaswani et al., 2017)."""

from crosscast.nn.layer import Context, Layer
from crosscast.nn.layers.basic import Dropout, Linear
from crosscast.nn.layers.normalization import BatchNorm, LayerNorm
from crosscast.nn.layers.sizes import require_positive
from crosscast.nn.ops import Tensor


class SelfAttention(Layer):
    """[batch, time, hidden] to the same shape; every step attends to every other."""

    def __init__(self, hidden: int, heads: int) -> None:
        require_positive(hidden=hidden, heads=heads)
        if hidden % heads:
            raise ValueError(f"hidden ({hidden}) must be a multiple of heads ({heads})")
        self.heads = heads
        self.query = Linear(hidden, hidden)
        # Softmax would cancel a bias on the keys, and batch normalisation one on the values or the output.
        # Its gradient would then be rounding alone, which Adam magnifies, and differently on each backend.
        self.key, self.value, self.output = (Linear(hidden, hidden, bias=False) for _ in range(3))

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        ops, steps, hidden = context.ops, x.shape[1], x.shape[2]
        by_head = (-1, steps, self.heads, hidden // self.heads)
        query, key, value = (
            ops.transpose(ops.reshape(layer(context, x), by_head), (0, 2, 1, 3))
            for layer in (self.query, self.key, self.value)
        )
        attended = ops.transpose(ops.attend(query, key, value), (0, 2, 1, 3))
        return self.output(context, ops.reshape(attended, (-1, steps, hidden)))


class EncoderLayer(Layer):
    """[batch, time, hidden] to the same shape.

    Attention, then a two-layer GELU network; each is added to its input and then normalised.
    """

    def __init__(
        self,
        hidden: int,
        heads: int,
        feedforward: int,
        dropout: float = 0.0,
        norm: type[LayerNorm | BatchNorm] = LayerNorm,
    ) -> None:
        require_positive(feedforward=feedforward)
        self.attention = SelfAttention(hidden, heads)
        self.widen = Linear(hidden, feedforward)
        self.narrow = Linear(feedforward, hidden, bias=False)
        self.norms = [norm(hidden), norm(hidden)]
        self.dropout = Dropout(dropout)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        return self.after_attention(context, x, self.attention(context, x))

    def after_attention(self, context: Context, x: Tensor, attended: Tensor) -> Tensor:
        """The rest of the layer, for an attention of your own. All are [batch, time, hidden]."""
        x = self.norms[0](context, x + self.dropout(context, attended))
        wide = self.dropout(context, context.ops.gelu(self.widen(context, x)))
        return self.norms[1](context, x + self.dropout(context, self.narrow(context, wide)))
