import logging
from pathlib import Path
from typing import Annotated

import typer

logger = logging.getLogger(__name__)


def run(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model lands in DIR/model.")] = Path(
        "checkpoints/demo"
    ),
) -> None:
    """Train, export and evaluate a small model on built-in, synthetic support requests."""
    from jeva.artifacts.exports import check_destination
    from jeva.evaluation.api import evaluate
    from jeva.inference.export import export
    from jeva.training.api import train

    is_repeat = (out / "run").exists()
    check_destination(out / "model", overwrite=is_repeat)
    logger.info("Training all-MiniLM-L6-v2 on synthetic support requests.")
    export(train("quickstart", out=out / "run"), out / "model", overwrite=is_repeat)

    logger.info("\nFor comparison, the same model with no training step.")
    export(
        train("quickstart", {"train.max_steps": 0}, out=out / "untrained-run"),
        out / "untrained",
        overwrite=is_repeat,
    )

    logger.info("\nGrading both on test rows, whose wordings training never saw.")
    names = ["after training", "before training"]
    evaluate(
        "support",
        model=out / "model",
        baselines=[f"jeva:{out / 'untrained'}"],
        names=names,
        out=out / "results",
    )
    logger.info("The model is %s", out / "model")
