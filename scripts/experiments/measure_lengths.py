"""Print the `lengths` line of each source, for dry runs on machines that lack its data.

    JEVA_DATA_DIR=... python scripts/experiments/measure_lengths.py SOURCE...

SmolLM2's tokenizer counts the tokens, on 400 questions of the first split.
"""

import sys
from statistics import fmean

import numpy as np
from transformers import AutoTokenizer

from jeva.data.sources import load_source
from jeva.data.tasks import Task
from jeva.decisions.templates import Templates

if __name__ == "__main__":
    tokenizer, templates = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"), Templates()
    for name in sys.argv[1:]:
        source, rng = load_source(name), np.random.default_rng(0)
        task = Task(name, source.records(source.splits[0]))
        sample = [task[index] for index in rng.permutation(len(task))[:400]]
        sets = [task.option_set(example.question, templates).texts for example in sample]
        options = [texts[rng.integers(len(texts))] for texts in sets]
        states = [templates.render_state(example.state, example.question) for example in sample]
        state, option = (
            fmean(map(len, tokenizer(list(map(str, texts))).input_ids)) for texts in (states, options)
        )
        is_shared = len({(texts[0], len(texts)) for texts in sets}) < len(sets) / 10
        print(
            f"{name}: lengths: {{state: {state:.0f}, option: {option:.0f}, "
            f"options: {fmean(map(len, sets)):.0f}, shared: {str(is_shared).lower()}}}"
        )
