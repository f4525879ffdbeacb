"""Whole networks, against the papers' descriptions written with torch's own modules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crosscast import nn
from crosscast.check.windows import ROWS, Windows
from crosscast.plugins import Plugins
from crosscast_models.tft import GatedResidual, InterpretableAttention
from crosscast_models.window_units import WindowUnits

pytestmark = pytest.mark.torch
MODELS = Plugins()["model"]


def tensors(layer, context):
    import torch

    return {name: torch.tensor(context[each]) for name, each in layer.parameters().items()}


def linear(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0.0)


def windows(task):
    return nn.Batch(*(each.astype(np.float64) for each in Windows.simulate(task).batch))


def standardised(history):
    import torch

    x = torch.tensor(history)
    mean, deviation = x.mean(1, keepdim=True), (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    return (x - mean) / deviation, lambda forecast: forecast * deviation + mean


@pytest.mark.parametrize(("layers", "past"), [(2, 0), (1, 4)])
def test_itransformer_is_a_transformer_on_the_transposed_window(context_for, layers, past):
    """With one layer, it makes no difference that the covariates' tokens are not updated."""
    import torch

    task = nn.Task(9, 4, targets=3, past=past)
    network, batch = MODELS.get("itransformer")(task, hidden=6, heads=2, layers=layers), windows(task)
    context = context_for(network)
    weights, (x, restore) = tensors(network, context), standardised(batch.history)
    x = linear(weights, "embed", torch.cat([x, torch.tensor(batch.past)], 2).mT)
    for layer in network.encoder:
        own = tensors(layer.parts, context)
        oracle = torch.nn.TransformerEncoderLayer(6, 2, 128, 0.0, "gelu", batch_first=True).double()
        oracle.requires_grad_(False).linear2.bias.zero_()
        oracle.self_attn.in_proj_bias[:6] = own["attention.query.bias"]
        oracle.self_attn.in_proj_weight[:] = torch.cat(
            [own[f"attention.{each}.weight"] for each in ("query", "key", "value")]
        )
        oracle.self_attn.out_proj.weight[:] = own["attention.output.weight"]
        oracle.linear1.weight[:], oracle.linear1.bias[:] = own["widen.weight"], own["widen.bias"]
        oracle.linear2.weight[:] = own["narrow.weight"]
        x = oracle(x)
    expected = restore(linear(weights, "head", torch.layer_norm(x[:, :3], [6])).mT)
    assert_allclose(network(context, batch)[..., 0], expected, atol=1e-10)


def test_tsmixer_without_covariates_is_the_basic_model(context_for):
    import torch

    task = nn.Task(9, 4, targets=3)
    network, batch = MODELS.get("tsmixer")(task), windows(task)
    context = context_for(network)
    weights, (x, restore) = tensors(network, context), standardised(batch.history)
    for block in "blocks.0", "blocks.1":
        x = x + linear(weights, f"{block}.0.dense.layers.0", torch.layer_norm(x, [9, 3]).mT).relu().mT
        hidden = linear(weights, f"{block}.1.dense.layers.0", torch.layer_norm(x, [9, 3])).relu()
        x = x + linear(weights, f"{block}.1.output", hidden)
    expected = restore(linear(weights, "head.linear", x.mT).mT)
    assert_allclose(network(context, batch)[..., 0], expected, atol=1e-10)


def test_deepar_equals_a_cell_that_is_fed_its_own_location(context_for):
    import torch

    task = nn.Task(9, 6, targets=2, outputs=3, past=2, future=2, static=1)
    network, batch = MODELS.get("deepar")(task, hidden=5), windows(task)
    context = context_for(network)
    weights, units = tensors(network, context), WindowUnits(context.ops, task, batch)
    history, _, past, future, static = map(torch.tensor, units.batch)
    window = torch.cat([history, past, static[:, None].expand(-1, 9, -1)], 2)
    summary = torch.tensor(network.encoder(context, window.numpy()))
    cell = torch.nn.LSTMCell(12, 5).double().requires_grad_(False)
    cell.weight_ih[:], cell.weight_hh[:] = weights["decoder.input_weight"], weights["decoder.state_weight"]
    cell.bias_ih[:], cell.bias_hh[:] = weights["decoder.bias"], 0.0
    location, state, steps = history[:, -1], None, []
    for step in range(task.horizon):
        known = torch.cat([future[:, step], static], 1)
        state = cell(torch.cat([location, known, summary], 1), state)
        steps.append((linear(weights, "head", state[0]) + linear(weights, "direct", known)).view(ROWS, 2, 3))
        location = steps[-1][..., 0]
    assert_allclose(network(context, batch), units.restore(torch.stack(steps, 1).numpy()), atol=1e-10)


def test_tfts_gated_residual_network(context_for, random):
    import torch
    from torch.nn import functional

    layer = GatedResidual(3, 5, 0.0, conditional=True)
    context, x, static = context_for(layer), random.normal(size=(2, 4, 3)), random.normal(size=(2, 1, 5))
    weights = tensors(layer, context)
    hidden = linear(weights, "first", torch.tensor(x)) + linear(weights, "static", torch.tensor(static))
    hidden = linear(weights, "second", functional.elu(hidden))
    gated = functional.glu(
        torch.cat([linear(weights, f"gate.{each}", hidden) for each in ("value", "gate")], 2)
    )
    assert_allclose(layer(context, x, static), torch.layer_norm(torch.tensor(x) + gated, [3]), atol=1e-10)


def test_tfts_attention_is_the_mean_of_causal_heads_that_share_values(context_for, random):
    import torch
    from torch.nn.functional import scaled_dot_product_attention

    layer, x = InterpretableAttention(6, 2), random.normal(size=(2, 7, 6))
    context = context_for(layer)
    weights = tensors(layer, context)
    query, key, value = (linear(weights, each, torch.tensor(x)) for each in ("query", "key", "value"))
    heads = [
        scaled_dot_product_attention(*pair, value, is_causal=True)
        for pair in zip(query.chunk(2, 2), key.chunk(2, 2), strict=True)
    ]
    expected = linear(weights, "output", sum(heads) / 2)[:, -3:]
    assert_allclose(layer(context, x[:, -3:], x), expected, atol=1e-10)
