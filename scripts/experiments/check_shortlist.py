"""How often a FAISS index's shortlist holds the answer that all the options would give.

    python scripts/experiments/check_shortlist.py MODEL [--options N]

The options are Seal-Tools' 4,076. To reach N, the index also gets made-up vectors: each is a mix of three
tools', so they crowd the real ones. Encoding a million real texts would take hours on a CPU.
"""

import argparse
import time

import faiss
import numpy as np

import jeva
from jeva.data.sources import load_source
from jeva.terminal import print_table

QUERIES, SHORTLIST, LISTS, PROBES = 300, 100, 1024, 32


def crowd(vectors: np.ndarray, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    made = sum(vectors[rng.integers(len(vectors), size=count)] for _ in range(3))
    faiss.normalize_L2(made)
    return made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--options", type=int, default=1_000_000)
    given = parser.parse_args()
    model, rows = (
        jeva.Jeva.from_pretrained(given.model, truncate=True),
        load_source("seal-tools").records("test"),
    )
    (question,) = rows[0].questions.values()
    tools, texts = question.options, [row.state for row in rows[:QUERIES]]
    labels, vectors, states = list(tools), model.encode_options(tools), model.encode_states(texts)
    best = [model.rank(text, tools, top_k=1)[0][0] for text in texts]

    table = []
    for every in (vectors, np.concatenate([vectors, crowd(vectors, given.options - len(vectors))])):
        kinds = {"Flat": ""} | ({f"IVF{LISTS},Flat": f"nprobe={PROBES}"} if len(every) > 100 * LISTS else {})
        for kind, settings in kinds.items():
            index = faiss.index_factory(every.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
            index.train(every[:: 1 + len(every) // (40 * LISTS)])
            index.add(every)
            faiss.ParameterSpace().set_index_parameters(index, settings)
            began = time.process_time()
            found = [index.search(state[None], SHORTLIST)[1][0] for state in states]
            milliseconds = 1000 * (time.process_time() - began) / len(states)
            lists = [
                {labels[row]: tools[labels[row]] for row in own if 0 <= row < len(labels)} for own in found
            ]
            held = np.mean([label in own for label, own in zip(best, lists, strict=True)])
            same = np.mean(
                [
                    bool(own) and model.rank(text, own)[0][0] == label
                    for text, own, label in zip(texts, lists, best, strict=True)
                ]
            )
            table.append([f"{len(every):,}", kind, f"{held:.1%}", f"{same:.1%}", f"{milliseconds:.1f}"])
    print_table(
        f"Shortlists of {SHORTLIST}", ["options", "index", "recall", "same answer", "ms a search"], table
    )
