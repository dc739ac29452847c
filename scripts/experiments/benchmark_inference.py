"""What option memory and a shared state save, timing whole `system_one` calls in float32.

    python scripts/experiments/benchmark_inference.py MODEL [SMOLLM2_MODEL]
    python scripts/experiments/benchmark_inference.py BANKING77_MODEL --deployment FOLDER

--deployment compares ONNX exports, the install without torch and the server instead.
Given a second model, it goes on to long documents, a shared state and 100,000 options. That model must read
its question and 2,048-token options; docs/speed.md says how to make one.
The long documents are QMSum's, from JEVA_DATA_DIR.
"""

import argparse
import tempfile
from itertools import islice, product
from pathlib import Path
from statistics import median

import deployment
from measuring import MIB, seconds

from jeva import Jeva
from jeva.data.sources import load_source
from jeva.terminal import print_table

STATES = [
    f"My parcel number {number} has not arrived, and I was charged for it twice." for number in range(31)
]
WORDS = [
    "cancel refund track renew export delete verify upgrade pause share",
    "monthly annual pending overdue damaged foreign shared archived urgent duplicate",
    "invoice parcel account card licence booking report order password ticket",
    "online abroad today quickly again manually securely offline early twice",
    "Paris Lagos Lima Oslo Tokyo Delhi Cairo Quito Perth Boston",
]


def choice(texts: list[str]) -> dict[str, object]:
    """Plain JSON, so that checking the request is timed too."""
    criteria = {f"option{index}": text for index, text in enumerate(texts)}
    return {"q": {"type": "choice", "criteria": criteria, "allow_null": True}}


def phrases(count: int) -> list[str]:
    return [" ".join(words) for words in islice(product(*map(str.split, WORDS)), count)]


def warm(model: Jeva, questions: dict[str, object], states: list[str] = STATES) -> float:
    """Each call has a new state."""
    model.system_one("warming up", questions)
    return median(seconds(lambda state=state: model.system_one(state, questions)) for state in states)


def cold(model: Jeva, questions: dict[str, object]) -> float:
    model.memory.clear()
    return seconds(lambda: model.system_one(STATES[0], questions))


def option_sets(path: str) -> dict[str, float]:
    model = Jeva.from_pretrained(path, dtype="float32")
    few, many = choice(phrases(16)), choice(phrases(2048))
    times = {"16 options, warm": warm(model, few), "2,048 options, warm": warm(model, many)}
    times["2,048 options, cold"] = median(cold(model, many) for _ in range(3))
    return times


def hundred_thousand(path: str) -> dict[str, float]:
    options = phrases(100_000)
    with tempfile.TemporaryDirectory() as scratch:
        file, maker = (
            Path(scratch, "options.safetensors"),
            Jeva.from_pretrained(path, dtype="auto", memory_bytes=0),
        )
        times = {"100,000 options, precomputing": seconds(lambda: maker.precompute(options, path=file))}
        model = Jeva.from_pretrained(path, dtype="auto")
        times[f"100,000 options, loading {file.stat().st_size / MIB:.0f} MiB"] = seconds(
            lambda: model.load_memory(file)
        )
        times["100,000 options, one request"] = warm(model, choice(options), STATES[:3])
    assert model.memory.misses == 0
    return times


def decoder(path: str) -> dict[str, float]:
    model = Jeva.from_pretrained(path, dtype="float32", truncate=True)
    [question] = load_source("qmsum").records("test")[0].questions.values()
    transcripts = [str(text) for text in islice(question.options.values(), 4)]
    documents = choice(transcripts)
    times = {"4 long documents, cold": cold(model, documents)}
    times["4 long documents, reused"] = warm(model, documents, STATES[:5])

    words, asked = transcripts[0].split(), ["angry", "a question", "about money", "urgent", "in English"]
    one, five = (
        {name: {"type": "noul", "instructions": f"Is this {name}?"} for name in asked[:n]} for n in (1, 5)
    )
    length = 250
    while (tokens := model.system_one(" ".join(words[:length]), one).usage.input_tokens) < 410:
        length += 410 - tokens
    states = [" ".join(words[start:length]) for start in range(3)]
    print(f"The state and one question take {tokens} tokens.")
    return times | {"1 question": warm(model, one, states), "5 questions": warm(model, five, states)}


RATIOS = [
    ("2,048 options, cold", "2,048 options, warm"),
    ("2,048 options, warm", "16 options, warm"),
    ("4 long documents, cold", "4 long documents, reused"),
    ("5 questions", "1 question"),
]


def report(figures: dict[str, float], ratios: list[tuple[str, str]], unit: str = "") -> None:
    print_table("Figures", ["", unit], [[name, f"{value:,.2f}"] for name, value in figures.items()])
    rows = [[a, b, f"{figures[a] / figures[b]:.3g}"] for a, b in ratios if a in figures]
    print_table("Ratios", ["", "over", "ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("smollm2_model", nargs="?")
    parser.add_argument("--deployment", type=Path, metavar="FOLDER", help="for its exports and installs")
    arguments = parser.parse_args()
    if arguments.deployment:
        figures = deployment.measure(Path(arguments.model).resolve(), arguments.deployment.resolve())
        report(figures, deployment.RATIOS)
    else:
        times = option_sets(arguments.model)
        if arguments.smollm2_model:
            times |= decoder(arguments.smollm2_model) | hundred_thousand(arguments.model)
        report({name: 1000 * value for name, value in times.items()}, RATIOS, unit="ms")
