# One model that follows new questions and tells options apart, in the five stages at a laptop's size.
# flan-t5-base already answers questions, and its start keeps that.
model:
  encoder: google/flan-t5-base
  max_state_tokens: 512
  max_option_tokens: 256

stages:
  - name: typed
    sources: {negation: 5, everyday: 5, nlupp: 3, support: 1.5, sst5: 1, wishes: 0.5}
    steps: 48
    options: [3, 8]
    rate_scale: 0.7
  - name: intent
    sources: {banking77: 1}
    steps: 130
    replay: 0.15
    options: [16, 48]
    draws: 4
  - name: verification
    sources: {rte: 1, boolq-small: 1}
    steps: 12
    replay: 0.5
    rate_scale: 0.3
    max_state_tokens: 224
  - name: reading
    sources: {commonsense-qa: 1}
    steps: 8
    replay: 0.5
    rate_scale: 0.3
    max_state_tokens: 224
  - name: retrieval
    sources: {toole: 4, banking77: 8, negation: 1.5, everyday: 1}  # replay alone is too little for the last three
    steps: 72
    replay: 0.12
    rate_scale: 0.5
    options: [16, 48]
    draws: 4
    by_source:  # a tool's description costs as much as a request
      toole: {options: [4, 16]}
    max_state_tokens: 224
    max_option_tokens: 64

train: {batch_size: 48, group_size: 2, truncate: true, rephrase: true, start_rows: 512}
optimizer: {encoder_rate: 3.0e-3, head_rate: 1.0e-3}
validation:
  rows: 80
  at_start: true
  sources: [everyday-nouls, nlupp-unseen]
  holdout_options: {toole: 0.15}
  false_alarm: 0.05
checkpoint: {every_steps: 25}
