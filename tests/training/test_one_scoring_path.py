"""What a run validates is what its export serves."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from toy_router import OLD, toy_rows, train_on, write_csv

import jeva
from jeva.artifacts.manifest import read_manifest
from jeva.decisions.questions import with_options
from jeva.training import loop, validation

COLUMNS = {"team": "choice", "ripe": "noul", "size": "score", "kinds": "tags"}


@pytest.fixture(scope="module")
def validated(encoder, tmp_path_factory):
    """Each question that the last validation asked with its output, the export, and its calibration."""
    folder, seen, sample = tmp_path_factory.mktemp("scoring"), [], validation._sample
    rows = [
        {
            "text": "my thing " * 80 * (number % 5 == 0) + row["text"],  # some are read in windows
            "team": row["label"],
            "ripe": "yes" if row["label"] in OLD[:2] else "no",
            "size": 1 + OLD.index(row["label"]) % 3,
            "kinds": "; ".join(OLD[: 1 + OLD.index(row["label"])][-2:]),
        }
        for number, row in enumerate(toy_rows(OLD, 300, 0))
    ]
    settings = {"model.encoder": encoder, "train.max_steps": 6, "validation.at_start": False}
    settings |= {"data.label_column": [*COLUMNS], "data.kind": [f"{a}={b}" for a, b in COLUMNS.items()]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validation, "_sample", lambda *given: seen.append(given[1:]) or sample(*given))
        patch.setattr(loop, "validate_task", lambda *given: seen.clear() or validation.validate_task(*given))
        run = train_on(write_csv(folder / "rows.csv", rows), folder / "run", **settings)
    jeva.export(run, folder / "model")
    return (
        seen,
        jeva.Jeva.from_pretrained(folder / "model"),
        read_manifest(folder / "model").metadata.calibration,
    )


@pytest.mark.parametrize("kind", COLUMNS.values())
def test_validations_probabilities_are_the_exports(validated, kind):
    seen, model, fitted = validated
    asked = [(ask, output) for ask, output in seen if ask.question.type == kind]
    assert len(asked) >= 40 and fitted.temperature != 1 and fitted.gate_temperature != 1
    for ask, output in asked[::3]:
        question = with_options(ask.question, ask.options.slots) if kind == "choice" else ask.question
        answer = model.system_one(ask.state, {"q": question}).answers["q"]
        shares = softmax(np.log(output.shares) / fitted.temperature)  # fitted on these very outputs
        logit = (output.coverage_logit - fitted.gate_threshold) / fitted.gate_temperature
        expected = {
            "choice": expit(logit) * shares,
            "noul": shares[1:],
            "score": shares,
            "tags": expit(logit + np.log(shares / shares.max())),
        }[kind]
        served = [answer.noul] if kind == "noul" else [answer.probabilities[one] for one in ask.options.slots]
        np.testing.assert_allclose(served, expected, atol=1e-5)
