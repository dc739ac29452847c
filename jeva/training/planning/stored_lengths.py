"""A rough cost of each stage from the lengths that its sources' files state, for a machine with no data."""

import math
from collections.abc import Sequence

from jeva.data.schedule import Span, Stage
from jeva.data.sources import Lengths, load_source
from jeva.model.chunks import Chunk
from jeva.training.planning.forecast import Load, StageSample
from jeva.training.recipe import OWN_SOURCE, Recipe

STATE_TEMPLATE, OPTION_TEMPLATE = 26, 11  # tokens of a chat model's default prompts


def estimate_stages(spans: Sequence[Span], recipe: Recipe, ranks: int) -> list[StageSample]:
    """Empty unless every source states its lengths. Texts are taken to be packed, and ranks to be even."""
    stated = {name: name != OWN_SOURCE and load_source(name).lengths for name in recipe.sources}
    lengths = {name: own for name, own in stated.items() if own}
    samples = []
    for span in (span for span in spans if span.length and len(lengths) == len(stated)):
        tokens = sum(
            _tokens(lengths[name], fraction, span.source_stages[name], span.stage, recipe)
            for name, fraction in span.mixture.items()
        )
        calls = math.ceil(tokens / ranks / recipe.train.chunk_tokens)
        chunks = [Chunk([[]], math.ceil(tokens / ranks / calls))] * calls
        load = Load(sum(chunk.tokens for chunk in chunks), chunks, (0, 0))
        samples.append(StageSample(span, {span.start + 1: [load] * ranks}))
    return samples


def _tokens(lengths: Lengths, share: float, sampling: Stage, stage: Stage, recipe: Recipe) -> float:
    """Of one source in one step, of which it has that share."""
    rows = share * recipe.train.batch_size
    most = sampling.options[1]
    if lengths.shared:  # the rows' answers and hard negatives, which may coincide, and a pool to draw from
        mined = sampling.mined_options * (recipe.mining.hard_share if sampling.bank_size else 1)
        picked = rows * (1 + mined + min(lengths.negatives, sampling.given_negatives))
        distinct = lengths.options * -math.expm1(-picked / lengths.options)
        options = min(lengths.options, max(most + 1, distinct + most // 4))
    else:
        options = rows * min(lengths.options, most if lengths.options <= most else sum(sampling.options) / 2)
    state = min(lengths.state + STATE_TEMPLATE, stage.max_state_tokens or math.inf)
    return rows * state + options * min(lengths.option + OPTION_TEMPLATE, stage.max_option_tokens or math.inf)
