# The five stages on all-MiniLM-L6-v2, small enough for a CPU. The paper gives only their order:
# sources, lengths and rates are our choice. Typed Decisions is left out, and boolq-small and
# squad2-small are the public validation sets, split by passage.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  tuning: full  # LoRA needs ten times the rate, and then ranks unseen options worse
  max_state_tokens: 256  # what the encoder was trained to read
  max_option_tokens: 256

stages:
  - name: typed  # negation is learnt only after some hundreds of steps, and then suddenly
    sources: {everyday: 16, negation: 6, policies-wide: 8, support: 3, sst5: 2, stsb: 1}
    steps: 520
    options: [3, 8]
    decay: constant
  - name: intent
    sources: {banking77: 10, clinc150: 11, massive: 1.5}
    steps: 1050
    replay: 0.25
    options: [16, 64]
    mined_options: 2
  - name: verification
    sources: {boolq-small: 1, rte: 1, snli: 2, natural-instructions-small: 4}
    steps: 50
    replay: 0.5
    rate_scale: 0.5
    max_state_tokens: 160
  - name: reading
    sources: {arc-easy: 3, arc-challenge: 1, commonsense-qa: 4, squad2-small: 2}
    steps: 60
    replay: 0.45
    rate_scale: 0.5
    options: [8, 16]
    none_rate: 0  # half of SQuAD's questions have no answer as it is
    max_state_tokens: 160
  - name: retrieval
    sources: {toole: 16, scifact: 1, policies-wide: 7, negation: 2, banking77: 6}  # replay alone loses the last three
    steps: 440
    replay: 0.45
    rate_scale: 0.6
    options: [2, 16]
    max_state_tokens: 160
    max_option_tokens: 160

train: {batch_size: 48, group_size: 16, truncate: true, rephrase: true}
optimizer: {encoder_rate: 1.0e-4, head_rate: 1.0e-4}
mining: {pool_size: 512}
validation:
  rows: 300
  max_options: 160
  at_start: true
  sources: [everyday-nouls, seal-tools]
  holdout_options: {toole: 0.15, massive: 0.2}
  false_alarm: 0.05
