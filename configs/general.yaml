# One model that follows new questions and tells options apart, sized for a laptop. flan-t5-base already
# answers questions, and the start keeps that.
model:
  encoder: google/flan-t5-base
  max_state_tokens: 512
  max_option_tokens: 256

stages:
  - name: questions
    sources: {negation: 8, everyday: 6, nlupp: 5, wishes: 1, support: 2, sst5: 2, rte: 1, boolq-small: 0.5}
    steps: 60
    options: [3, 8]
    max_state_tokens: 192
  - name: options
    sources: {banking77: 10, toole: 3}
    steps: 190
    replay: 0.2
    options: [16, 64]
    draws: 4
    by_source:  # a tool's description costs as much as a request
      toole: {options: [4, 16]}
    max_state_tokens: 192
    max_option_tokens: 64

train: {batch_size: 48, group_size: 2, truncate: true, rephrase: true, start_rows: 640}
optimizer: {encoder_rate: 1.0e-3, head_rate: 2.0e-4}
validation:
  rows: 200
  at_start: true
  sources: [everyday-nouls, nlupp-unseen]
  holdout_options: {toole: 0.15}
  false_alarm: 0.05
checkpoint: {every_steps: 20}
