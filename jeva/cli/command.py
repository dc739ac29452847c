"""What every verb has in common."""

import logging
from collections import Counter
from typing import Any

from typer.core import TyperCommand

logger = logging.getLogger(__name__)


class Command(TyperCommand):
    """Says so when a flag that takes one value is given several. Scripts may rely on the last one winning."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                logger.warning("%s is given %d times, and only the last one counts.", flag.opts[0], count)
        return super().parse_args(ctx, args)
