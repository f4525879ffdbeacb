"""The layers, against SciPy, NumPy and torch's own modules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import uniform_filter1d

from crosscast import nn
from crosscast.check.windows import Windows
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.plugins import Plugins
from crosscast.train.backend import Objective, Steps

OPS = NumpyOps()


def load(module, values):
    import torch

    module.double().load_state_dict({name: torch.tensor(each) for name, each in values.items()}, strict=True)
    return module


@given(length=st.integers(1, 30), kernel=st.integers(1, 40))
def test_the_moving_average_matches_scipy(length, kernel):
    x = np.random.default_rng(0).normal(size=(2, length, 3))
    smooth = nn.MovingAverage(kernel)(nn.Context(OPS, {}), x)
    assert_allclose(smooth, uniform_filter1d(x, kernel, axis=1, mode="nearest"), atol=1e-12)


def test_segments_end_at_the_origin():
    assert nn.segments(OPS, np.array([[1.0, 2, 3, 4, 5]]), 2).tolist() == [[[0, 1], [2, 3], [4, 5]]]


def test_merging_targets_undoes_splitting_them(random):
    x = random.normal(size=(4, 5, 3))
    merged = nn.merge_targets(OPS, nn.split_targets(OPS, x), nn.Task(5, 5, targets=3))
    assert_allclose(merged[..., 0], x)


def test_repeated_rows_line_up_with_split_targets(random):
    x = random.normal(size=(4, 5, 2))
    assert_allclose(nn.repeat_rows(OPS, x, 3), np.repeat(x, 3, axis=0))


def test_window_scale_standardises_and_restores(random):
    x = random.normal(5, 3, size=(4, 50, 2))
    scale = nn.WindowScale(OPS, x)
    assert_allclose(scale.history.mean(1), 0, atol=1e-12)
    assert_allclose(scale.history.std(1), 1, atol=1e-5)
    assert_allclose(scale.restore(scale.history[..., None])[..., 0], x)


@pytest.mark.parametrize(("causal", "kept"), [(True, slice(0, 9)), (False, slice(2, 11))])
def test_convolution_matches_numpy(context_for, random, causal, kept):
    layer, x = nn.Convolution(1, 1, 5, causal=causal, bias=False), random.normal(size=9)
    context = context_for(layer)
    expected = np.correlate(x, context[layer.weight][0, 0], "full")[kept]
    assert_allclose(layer(context, x[None, :, None])[0, :, 0], expected)


def test_dropout_follows_every_recurrent_layer(context_for, random):
    stack, seen = nn.RecurrentStack(nn.LSTM, 1, 4, layers=3, dropout=0.2), []
    stack(
        context_for(stack, lambda x, rate: seen.append((x.shape, rate)) or x), random.normal(size=(2, 5, 1))
    )
    assert seen == [((2, 5, 4), 0.2), ((2, 5, 4), 0.2), ((2, 4), 0.2)]


@pytest.mark.torch
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_the_recurrent_stack_matches_torch(context_for, random, cell, bidirectional):
    import torch

    stack = nn.RecurrentStack(getattr(nn, cell), 3, 4, layers=2, bidirectional=bidirectional)
    context, x, values = context_for(stack), random.normal(size=(2, 6, 3)), {}
    for suffix, layers in ("", stack.forward), ("_reverse", stack.backward):
        for depth, layer in enumerate(layers):
            own = [context[each] for each in layer.parameters().values()]
            own += [own[-1] * 0] * (cell == "LSTM")
            for name, each in zip(["weight_ih", "weight_hh", "bias_ih", "bias_hh"], own, strict=True):
                values[f"{name}_l{depth}{suffix}"] = each
    oracle = load(getattr(torch.nn, cell)(3, 4, 2, batch_first=True, bidirectional=bidirectional), values)
    final = oracle(torch.tensor(x))[1]
    states = (final[0] if cell == "LSTM" else final).detach().numpy()
    assert_allclose(stack(context, x), np.hstack(states[-1 - bidirectional :]), atol=1e-12)


@pytest.mark.torch
def test_batch_norm_matches_torch(context_for, random):
    import torch

    layer, oracle, x = nn.BatchNorm(3), torch.nn.BatchNorm1d(3).double(), random.normal(2, 3, (50, 40, 3))
    training = context_for(layer, drop=lambda x, rate: x)
    assert_allclose(layer(training, x), oracle(torch.tensor(x).mT).mT.detach(), atol=1e-12)
    after = nn.Context(OPS, training.tensors | training.updates)
    assert_allclose(layer(after, x), oracle.eval()(torch.tensor(x).mT).mT.detach(), rtol=1e-3)


@pytest.mark.torch
def test_the_encoder_layer_matches_torch(context_for, random):
    import torch

    layer, x = nn.EncoderLayer(6, 2, 10), random.normal(size=(2, 5, 6))
    context = context_for(layer)
    own = {name: context[each] for name, each in layer.parameters().items()}
    values = {
        "self_attn.in_proj_weight": np.vstack(
            [own[f"attention.{each}.weight"] for each in ("query", "key", "value")]
        ),
        "self_attn.in_proj_bias": np.pad(own["attention.query.bias"], (0, 12)),
        "self_attn.out_proj.weight": own["attention.output.weight"],
        "linear1.weight": own["widen.weight"],
        "linear1.bias": own["widen.bias"],
        "linear2.weight": own["narrow.weight"],
    }
    values |= {f"{name}.bias": np.zeros(6) for name in ("self_attn.out_proj", "linear2", "norm1", "norm2")}
    values |= {f"{name}.weight": np.ones(6) for name in ("norm1", "norm2")}
    oracle = load(torch.nn.TransformerEncoderLayer(6, 2, 10, 0.0, "gelu", batch_first=True), values)
    assert_allclose(layer(context, x), oracle(torch.tensor(x)).detach(), atol=1e-12)


@pytest.mark.torch
def test_running_statistics_hold_no_graph_of_earlier_steps():
    task = nn.Task(lookback=8, horizon=2)
    plugins = Plugins()
    engine = (
        plugins["backend"].get("torch")("cpu").engine(lambda: plugins["model"].get("patchtst")(task), task)
    )
    trainer = engine.trainer(Windows.simulate(task), Objective())
    trainer.start(0, engine.initial_weights(0), seed=0)
    trainer.run({0: Steps(np.array([[0, 1], [2, 3]]), np.full(2, 0.01))})
    assert not any(each.requires_grad for each in trainer.states[0].values())
