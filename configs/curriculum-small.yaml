# The five stages on all-MiniLM-L6-v2, small enough for a CPU. The paper gives only their order:
# sources, lengths and rates are our choice. Typed Decisions is left out, and boolq-small and
# squad2-small are the public validation sets, split by passage.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  lora: {rank: 32, alpha: 32}
  max_state_tokens: 256  # what the encoder was trained to read
  max_option_tokens: 256

stages:
  - name: typed
    sources: {support: 2, policies: 1, negation: 1, sst5: 3, stsb: 2}
    steps: 140
    options: [3, 8]
  - name: intent
    sources: {banking77: 5, clinc150: 3, massive: 2}
    steps: 520
    replay: 0.125
    options: [32, 96]
    mined_options: 4
  - name: verification
    sources: {boolq-small: 1, rte: 1, snli: 1}
    steps: 80
    replay: 0.5
    rate_scale: 0.5
    max_state_tokens: 192
  - name: reading
    sources: {arc-easy: 2, arc-challenge: 1, commonsense-qa: 3, squad2-small: 2}
    steps: 80
    replay: 0.5
    rate_scale: 0.5
    options: [8, 16]
    none_rate: 0  # half of SQuAD's questions have no answer as it is
    max_state_tokens: 192
  - name: retrieval
    sources: {toole: 8, scifact: 1}
    steps: 120
    replay: 0.85  # ToolE has only 159 tools: more of its rows teach those, and other tools rank worse
    rate_scale: 0.4
    options: [8, 32]
    mined_options: 1
    max_state_tokens: 192
    max_option_tokens: 160

train: {group_size: 16, truncate: true}
optimizer: {head_rate: 1.0e-4}
mining: {pool_size: 512}
validation: {rows: 400, max_options: 160, at_start: true}
