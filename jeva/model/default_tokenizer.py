"""The default encoder's tokenizer, without transformers, which takes seconds to import torch."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from jeva.errors import JevaError
from jeva.fetched import model_copy
from jeva.model.config import DEFAULT_ENCODER, ModelConfig
from jeva.model.tokenizer import TextTokenizer, TokenizerTraits

FILE = "tokenizer.json"
TRAITS = TokenizerTraits(pad_id=0, end_id=0, unknown_id=100, max_tokens=512)  # BERT's


def default_tokenizer(config: ModelConfig) -> TextTokenizer:
    copy = model_copy(DEFAULT_ENCODER, None)
    try:
        found = copy / FILE if copy else try_to_load_from_cache(DEFAULT_ENCODER, FILE)
        path = found if isinstance(found, str | Path) else hf_hub_download(DEFAULT_ENCODER, FILE)
        return TextTokenizer(Path(path).read_text(encoding="utf-8"), TRAITS, config)
    except Exception as error:  # neither the hub client's errors nor the tokenizer's have a common base
        reason = str(error).strip().partition("\n")[0]
        raise JevaError(f"Cannot load the tokenizer of {DEFAULT_ENCODER}: {reason}") from None
