"""`jeva eval`"""

import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jeva.cli import flags
from jeva.errors import JevaError
from jeva.terminal import print_table, printable

if TYPE_CHECKING:
    from jeva.evaluation.api import Evaluation
    from jeva.evaluation.dry_run import Cost

RANK_TIMEOUT = timedelta(days=7)  # ranks meet only once, when the slowest has finished


def _flag(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text, show_default=False)


@flags.reads_file
def run(
    context: typer.Context,
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="SUITE_OR_FILE...",
            help="Suites (order, open-set, scale, typed, labels, reuse, all, paper, or a YAML) and sources, "
            "or one file.",
        ),
    ],
    out: Annotated[Path, _flag("DIR", "Where the predictions, report and tables go. A rerun resumes.")],
    model: Annotated[list[str] | None, _flag("PATH", "An export or a run, or a hub id. Repeatable.")] = None,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Grade each checkpoint that a --model run has kept.")
    ] = False,
    baseline: Annotated[
        list[str] | None, _flag("SPEC", "Such as embedding:ID, runoff:lm:ID or jeva:PATH. Repeatable.")
    ] = None,
    name: Annotated[
        list[str] | None, _flag("TEXT", "What to call the --model or --baseline just before it.")
    ] = None,
    by: Annotated[
        list[str] | None, _flag("COLUMN", "Also grade the rows of each of its values apart. Repeatable.")
    ] = None,
    limit: Annotated[int | None, _flag("N", "A seeded sample of N records for each part.")] = None,
    only: Annotated[list[str] | None, _flag("PART", "Run just this part of the suite. Repeatable.")] = None,
    data: Annotated[
        str | None, _flag("FILE", "Run the suite on this file instead of its own sources.")
    ] = None,
    split: Annotated[
        str | None, _flag("NAME", "Of a source, BEIR folder or hub data set. Default: test.")
    ] = None,
    require: Annotated[
        list[str] | None,
        _flag("BOUND", "Exit with 1 unless the last --model meets it: 'accuracy>=0.9'. Repeatable."),
    ] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Load no model; score what --out holds.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count each system's requests and tokens, and stop.")
    ] = False,
    orders: Annotated[
        int | None, _flag("N", "Orders to try: given, reversed, then random. Default: 3.")
    ] = None,
    timed: Annotated[int | None, _flag("N", "Questions of each part that every run times afresh.")] = None,
    option_budget: Annotated[
        int | None, _flag("N", "More options count as unsupported, except for systems that remember options.")
    ] = None,
    max_candidates: Annotated[int | None, _flag("N", "A cap on Runoff's second round.")] = None,
    shortlister: Annotated[
        str | None, _flag("PATH", "The model behind shortlist: and cascade:. Default: the first --model.")
    ] = None,
    concurrency: Annotated[int | None, _flag("N", "Requests in flight to an endpoint. Default: 4.")] = None,
    rate: flags.Rate = None,
    max_requests: flags.MaxRequests = None,
    defer_below: flags.DeferBelow = 0.8,
    nproc: Annotated[
        int, typer.Option(min=1, help="Ranks that share the items. Under torchrun, it joins its ranks.")
    ] = 1,
    device: flags.Device = None,
    dtype: flags.Dtype = None,
    truncate: flags.Truncate = False,
) -> None:
    """Grade a model and baselines on suites, sources or your own file."""
    from jeva.evaluation.api import plan_evaluation
    from jeva.evaluation.plan import is_file
    from jeva.evaluation.scoring.requirements import parse_requirement
    from jeva.evaluation.settings import EvalSettings

    if dry_run and rescore:
        raise JevaError("--rescore asks nothing, so --dry-run has nothing to count. Give one of the two.")
    requirements = [parse_requirement(text) for text in require or []]
    reading = flags.user_data(data or targets[0], context)
    has_file = data is not None or any(map(is_file, targets))
    if not has_file and (unused := flags.reading_flags(context).keys() - {"split"}):
        raise JevaError(f"--{min(unused).replace('_', '-')} says how to read a file. Name one with --data.")
    settings = {key: value for key in EvalSettings.model_fields if (value := context.params[key]) is not None}
    file = reading.model_dump() if has_file else None
    names = _names(context) if name else []
    evaluation = plan_evaluation(targets, out, model, baseline or [], file, names, checkpoints, settings)
    if dry_run:
        _print_costs(evaluation.costs())
        return
    if os.environ.get("RANK", "0") == "0":
        evaluation.claim_folder()
    # Only when asked: a training job's script may evaluate from one of its ranks.
    is_rank = nproc > 1 and {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys()
    if nproc > 1 and not is_rank and not rescore:
        from jeva.training.distributed.launch import launch

        raise typer.Exit(launch(context.obj, nproc))
    if is_rank and not _answer_as_rank(evaluation, rescore):
        return
    results = evaluation.run(rescore=rescore)
    gated = results.systems[evaluation.gated].name
    faults = [
        f"missed: {miss}" for requirement in requirements for miss in requirement.misses(results, gated)
    ]
    faults += [
        f"failed: {system} on {problem.count:,} requests of {experiment.name}. A rerun tries them again."
        for experiment in results.experiments
        for system, work in experiment.systems.items()
        for problem in work.problems
        if problem.status == "failed"
    ]
    if faults:
        print(*map(printable, faults), sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def _names(context: typer.Context) -> list[str]:
    """Of the models and then the baselines. Each --name is that of the system before it."""
    values = {key: iter(context.params[key] or ()) for key in ("model", "baseline", "name")}
    names: dict[str, dict[str, str]] = {"model": {}, "baseline": {}}
    unnamed = None
    for key in filter(values.__contains__, context.meta["order"]):
        value = next(values[key])
        if key != "name":
            unnamed = key, value
            names[key].setdefault(value, "")
        elif unnamed:
            names[unnamed[0]][unnamed[1]], unnamed = value, None
        else:
            raise JevaError(f"--name {value}: write each --name just after its --model or --baseline.")
    return [*names["model"].values(), *names["baseline"].values()]


def _print_costs(costs: list["Cost"]) -> None:
    def row(name: str, parts: list["Cost"]) -> list[str]:
        about = "about " * any(part.is_estimate for part in parts)
        return [
            name,
            f"{sum(part.questions for part in parts):,}",
            f"{about}{sum(part.requests for part in parts):,}",
            f"{about}{sum(part.tokens for part in parts):,}",
        ]

    for system in dict.fromkeys(cost.system for cost in costs):
        parts = [cost for cost in costs if cost.system == system]
        total = [row("in all", parts)] * (len(parts) > 1)
        print_table(
            system,
            ["part", "questions", "requests", "tokens"],
            [*(row(part.part, [part]) for part in parts), *total],
        )


def _answer_as_rank(evaluation: "Evaluation", rescore: bool) -> bool:
    """Whether this is the rank that goes on, once all have answered, to time and score."""
    from jeva.evaluation.run import Shard
    from jeva.training.distributed.ranks import Ranks

    ranks = Ranks(distributed=True, timeout=RANK_TIMEOUT)
    with ranks.together():
        if not rescore:
            evaluation.answer(Shard(ranks.index, ranks.count))
    return ranks.is_main
