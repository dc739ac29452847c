"""What a request and a new tool cost `general`, with torch and with ONNX.

A request is one of 100 BANKING77 test texts with 20 intents that are in memory, as the median CPU time.
A new tool is the mean of 16 from Seal-Tools. int8 is checked on 100 validation texts when it is exported.
"""

import time
from itertools import islice
from statistics import median
from typing import Any

import jeva
from jeva.data.sources import load_source
from studies import general
from studies.harness.bench import FLAN_T5, Bench, Table
from studies.harness.rows import percent, some_labels, source_rows

RECIPES, MODELS = ["general"], [FLAN_T5]
FORMS: dict[str, dict[str, Any]] = {
    "torch float32": {"dtype": "float32"},
    "torch bfloat16": {"dtype": "bfloat16"},
    "ONNX int8": {"format": "onnx", "int8": True},
}


def cells(
    model: jeva.Jeva, requests: list[dict[str, Any]], labels: list[str], tools: dict[str, Any]
) -> list[str]:
    list(model.predict(requests[:1]))
    times, marks = [], []
    for request, label in zip(requests, labels, strict=True):
        began = time.process_time()
        (response,) = model.predict([request])
        times.append(time.process_time() - began)
        marks.append(response.model_dump()["answers"]["q"]["choice"] == label)
    began = time.process_time()
    model.precompute(tools)
    each = (time.process_time() - began) / len(tools)
    return [f"{1000 * median(times):.0f}", f"{1000 * each:.0f}", percent(marks)]


def measure(bench: Bench) -> Table:
    validation, test = (source_rows("banking77", split) for split in ("validation", "test"))
    intents = some_labels(test, 20)
    questions = {"q": {"type": "choice", "instructions": "Which intent?", "criteria": dict.fromkeys(intents)}}
    asked = bench.sample(test[test.label.isin(intents)], 100)
    checked, requests = (
        [{"state": text, "questions": questions} for text in rows.text]
        for rows in (validation[validation.label.isin(intents)][:100], asked)
    )
    catalogue = load_source("seal-tools-parameters").records("test")[0].questions["tool"].options
    tools, table = (
        dict(islice(catalogue.items(), 16)),
        [["Export", "First pass, ms", "A new tool, ms", "Top-1"]],
    )
    for name, form in FORMS.items():
        folder, data = bench.folder / f"general, {name}", checked if form.get("int8") else None
        try:
            jeva.export(general.trained(bench).run, folder, overwrite=True, data=data, **form)
        except jeva.JevaError as error:
            if not str(error).startswith("int8 changes"):
                raise
            table.append([name, "refused: too many answers change", "", ""])
            continue
        model = jeva.Jeva.from_pretrained(folder, second_look=False)
        table.append([name, *cells(model, requests, list(asked.label), tools)])
    return table
