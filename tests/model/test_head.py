import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from jeva.model.config import HeadSettings
from jeva.model.head import DecisionHead
from jeva.model.losses import Targets, decision_loss

WIDTH = 12


def random_head(seed, **settings):
    torch.manual_seed(seed)
    head = DecisionHead(WIDTH, HeadSettings(width=8, heads=2, **settings))
    with torch.no_grad():
        for parameter in head.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return head


def decide(head, state, options, counts):
    return head(head.project_states(state), head.option_features(head.project_options(options)), counts)


def equations(weights, settings, state, options):
    """The paper's equations for one question, in float64, one option and one head at a time."""

    def unit(x):
        return x / np.linalg.norm(x)

    def temperature(name):
        return 1e-4 + np.log1p(np.exp(weights[f"{name}.raw"][0]))

    def rms_norm(x, name):
        return x / np.sqrt((x**2).mean() + 1e-6) * weights[f"{name}.weight"]

    def linear(name, x):
        return weights[f"{name}.weight"] @ x

    z = linear("state_projection", state)
    z = unit(z) if settings["unit_state"] else z
    u = [unit(linear("option_projection", option)) for option in options]
    for index in range(settings["blocks"]):
        block, scale, summaries = f"blocks.{index}", settings["blocks"] ** -0.5, []
        t_set = temperature(f"{block}.temperature")
        for part in (slice(0, 4), slice(4, 8)):
            query = unit(linear(f"{block}.query", z)[part])
            a = softmax([query @ unit(linear(f"{block}.key", u_k)[part]) / t_set for u_k in u])
            summaries.append(
                sum(a_k * linear(f"{block}.value", u_k)[part] for a_k, u_k in zip(a, u, strict=True))
            )
        z = z + t_set * expit(weights[f"{block}.strength"]) * scale * linear(
            f"{block}.output", np.concatenate(summaries)
        )
        n = rms_norm(z, f"{block}.norm")
        gate = linear(f"{block}.gate", n)
        z = z + scale * linear(f"{block}.down", gate * expit(gate) * linear(f"{block}.up", n))
    z = rms_norm(z, "final_norm") if settings["final_norm"] else z
    s = np.array([z @ u_k for u_k in u])
    c = expit((s.max() - weights["coverage.threshold"][0]) / temperature("coverage.temperature"))
    return softmax(s / temperature("temperature")), c


@given(
    st.integers(0, 1000),
    st.fixed_dictionaries(
        {"blocks": st.integers(0, 2), "unit_state": st.booleans(), "final_norm": st.booleans()}
    ),
    st.lists(st.integers(0, 2), min_size=1, max_size=6).filter(any),
)
def test_the_head_matches_the_equations(seed, settings, counts):
    head = random_head(seed, **settings)
    state, options = torch.randn(1, WIDTH), torch.randn(len(counts), WIDTH)
    with torch.no_grad():
        decision = decide(head, state, options, torch.tensor([counts]).float())

    weights = {name: value.double().numpy() for name, value in head.state_dict().items()}
    listed = np.repeat(np.arange(len(counts)), counts)  # duplicates spelt out, and masked options left out
    q, c = equations(weights, settings, state[0].double().numpy(), options.double().numpy()[listed])
    np.testing.assert_allclose(decision.log_shares.exp()[0], np.bincount(listed, q, len(counts)), atol=1e-5)
    assert decision.coverage_logits.sigmoid().item() == pytest.approx(c, abs=1e-5)


def test_parameter_count_at_the_4b_sizes():
    with torch.device("meta"):
        head = DecisionHead(2560, HeadSettings(width=768, heads=8))
    assert sum(parameter.numel() for parameter in head.parameters()) == 13_370_117


def test_start_values():
    head = DecisionHead(WIDTH, HeadSettings(heads=2))
    [block] = head.blocks
    starts = block.temperature(), head.temperature(), head.coverage.temperature(), block.strength.sigmoid()
    assert [value.item() for value in starts] == pytest.approx([0.15, 0.1, 0.1, 0.6])
    vectors = torch.nn.functional.normalize(torch.randn(5, WIDTH), dim=-1)
    torch.testing.assert_close(
        head.project_states(vectors) @ head.project_options(vectors).T, vectors @ vectors.T
    )


@pytest.mark.parametrize(("blocks", "reverses"), [(1, True), (0, False)])
def test_only_the_block_lets_a_third_option_reverse_two_others(blocks, reverses):
    head = random_head(0, blocks=blocks)
    states, options = torch.randn(200, WIDTH), torch.randn(3, WIDTH)
    two, three = (
        decide(head, states, options, torch.tensor([[1.0, 1, third]] * 200)).scores for third in (0, 1)
    )
    assert ((two[:, 0] > two[:, 1]) != (three[:, 0] > three[:, 1])).any() == reverses


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=5), st.lists(st.floats(0, 2), max_size=200))
def test_low_scoring_options_do_not_change_none(scores, drops):
    gate = random_head(0).coverage
    padded = scores + [max(scores) - drop for drop in drops]
    assert gate(torch.tensor([padded])).item() == gate(torch.tensor([scores])).item()


@pytest.mark.parametrize(
    ("mass", "any_of", "allow_none", "expected"),
    [
        ([1, 0, 0], False, False, lambda q, c: -np.log(q[0])),
        ([0, 0, 0], False, True, lambda q, c: -np.log(1 - c)),
        ([0.5, 0.5, 0], True, True, lambda q, c: -np.log(q[0] + q[1]) - np.log(c)),
        ([0.5, 0.2, 0], False, True, lambda q, c: -np.dot([0.5, 0.2, 0.7, 0.3], np.log([*q[:2], c, 1 - c]))),
    ],
)
def test_losses(mass, any_of, allow_none, expected):
    head = random_head(1)
    decision = decide(head, torch.randn(1, WIDTH), torch.randn(4, WIDTH), torch.tensor([[1.0, 1, 1, 0]]))
    targets = Targets(torch.tensor([[*mass, 0.0]]), torch.tensor([any_of]), torch.tensor([allow_none]))
    loss = decision_loss(decision, targets)
    q, c = decision.log_shares.detach().double().exp()[0].numpy(), expit(decision.coverage_logits.item())
    assert loss.item() == pytest.approx(expected(q, c), rel=1e-4)
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
