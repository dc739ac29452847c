"""Whether one model follows new questions and rules, and tells options apart.

Top-1 on seeded samples of test splits, unless a row says otherwise, with 95% intervals. Step 0 is the
untrained encoder with words and a second look. ‡ marks a source that `general` trains on, and † one that
flan-t5 itself was trained on. The second look's five numbers are fitted on validation rows, among them those
of the policies, whose rules and wordings differ from the test's.
"""

from pathlib import Path

from jeva import Choice, Jeva, Noul, Score
from jeva.cli.quickstart import EXAMPLE
from jeva.decisions.answers import top_label
from studies.harness.bench import FLAN_T5, UNTRAINED, Bench, Table, Trained
from studies.harness.marking import Rows, auroc, majority, mark, rate

RECIPES, MODELS = ["general"], [FLAN_T5]
TASKS = {
    "Policies": Rows("policies", 320),
    "Seal-Tools, 2,048 tools": Rows("seal-tools-parameters", 300, options=2048),
    "Held-out tools": Rows("tool-pool-unseen", 400),
    "ToolE, 40 unseen tools among 199": Rows("toole-unseen", 500),
    "RTE † ‡": Rows("rte"),
    "BoolQ † ‡": Rows("boolq-small", 300),
    "CommonsenseQA † ‡": Rows("commonsense-qa", 400),
    "Everyday Nouls": Rows("everyday-nouls"),
    "Held-out NLU++ questions": Rows("nlupp-unseen"),
    "BANKING77 ‡": Rows("banking77"),
    "SST-5 ‡": Rows("sst5", 1000),
    "EmoBank, an unseen scale": Rows("emobank-unseen"),
    "SGD, unseen services †": Rows("sgd", 100),
    "ShARC": Rows("sharc", 100),
    "LegalBench's rules": Rows("legalbench-rules", 100),
}

TEAMS = {"billing": "Charges and refunds", "delivery": "Late or lost parcels"}
TEAM = Choice(instructions="Who handles this?", criteria=TEAMS, allow_null=True)
SERVED_TEAM = Choice(instructions="Who handles this?", criteria={"billing": "Charges", "outages": None})
ACTIONS = {"close": "Close the subscription", "keep": "Leave the subscription as it is"}
ACTION = Choice(instructions="What should we do?", criteria=ACTIONS)
ANGRY, CALM = Noul(instructions="Is the customer angry?"), Noul(instructions="Is the customer calm?")
URGENCY = Score(instructions="How urgent is it?", criteria=["Can wait", "Soon", "Now"])
EXAMPLES: dict[str, list[tuple[Choice | Noul | Score, str | None]]] = {
    "I was charged twice.": [(TEAM, "billing"), (SERVED_TEAM, "billing"), (ANGRY, "false")],
    "Where is my parcel?": [(TEAM, "delivery")],
    "What is the capital of Peru?": [(TEAM, None)],
    EXAMPLE: [(TEAM, "billing"), (ANGRY, "true"), (URGENCY, "2")],
    "I am furious, this is a disgrace!": [(ANGRY, "true"), (CALM, "false")],
    "Thanks so much, you were lovely.": [(ANGRY, "false"), (CALM, "true")],
    "Please close my subscription.": [(ACTION, "close")],
    "Please do not close my subscription.": [(ACTION, "keep")],
}


def untrained(bench: Bench) -> Path:
    return bench.train("general", UNTRAINED, {"validation.rows": 40}).run


def trained(bench: Bench) -> Trained:
    return bench.train("general", {"validation.at_start": False})


def examples_right(run: Path) -> str:
    model, marks = Jeva.from_pretrained(run, dtype="auto"), []
    for state, asked in EXAMPLES.items():
        for question, expected in asked:
            answer = model.system_one(state, {"q": question}).answers["q"]
            marks.append(
                (str(round(answer.score)) if answer.type == "score" else top_label(answer)) == expected
            )
    return f"{sum(marks)} of {len(marks)}"


def measure(bench: Bench) -> Table:
    final = trained(bench)
    runs = untrained(bench), final.run
    marks = [{name: mark(bench, run, rows) for name, rows in TASKS.items()} for run in runs]
    table = [["Task", "Questions", "Majority", "Step 0", f"After {final.seconds / 60:.0f} CPU minutes"]]
    for name, rows in TASKS.items():
        examples, both = rows.examples(bench), [own[name] for own in marks]
        count = f"{len(examples):,}"
        table.append([name, count, majority(examples), *(rate(one.whole) for one in both)])
        if rows.source == "nlupp-unseen":
            table.append(["The same, AUROC", count, "50.0", *(auroc(one, examples) for one in both)])
        if rows.source == "toole-unseen":
            table.append(["The same, false alarms at 5%", count, "", *(rate(one.says_none) for one in both)])
    return [*table, ["The manual's examples", "", "", *map(examples_right, runs)]]
