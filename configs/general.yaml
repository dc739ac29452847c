# One model that follows new questions and rules, and tells thousands of options apart, at a laptop's size.
# flan-t5-base already answers questions. Its start keeps that, and the anchored sources stop it from fading.
model:
  encoder: google/flan-t5-base
  second_look: 3
  head: {words: true}
  templates: {split_identifiers: true}
  max_state_tokens: 512
  max_option_tokens: 256

stages:
  - name: mixed  # at this size, one stage does as well as five
    sources: {
      banking77: 30, clinc150: 2, tool-pool: 3, toole: 2,
      nlupp: 10, everyday: 3, negation: 1.5, wishes: 1.2,
      sst5: 7, emobank: 2, stsb: 1,
      rte: 1.5, boolq-small: 0.7, commonsense-qa: 3,
    }
    steps: 225
    options: [16, 48]
    draws: 4
    by_source:
      banking77: {second_looks: 0.04}
      clinc150: {options: [2, 6], second_looks: 0.3, anchor_share: 0.5}
      tool-pool: {options: [2, 6], second_looks: 0.3, anchor_share: 0.5}
      toole: {options: [2, 6], anchor_share: 0.5}
      rte: {anchor_share: 0.8}
      boolq-small: {anchor_share: 0.8}
      commonsense-qa: {second_looks: 1, anchor_share: 0.8}
    max_state_tokens: 224
    max_option_tokens: 64

train: {batch_size: 68, truncate: true, rephrase: true, start_rows: 420, ordinal_loss: 1}
optimizer: {encoder_rate: 2.5e-3, head_rate: 1.0e-3}
validation:
  rows: 200  # enough to show a fall of 8 points
  max_options: 160
  at_start: true
  sources: [everyday-nouls, nlupp-unseen, policies]
  holdout_options: {toole: 0.15}
  false_alarm: 0.05
checkpoint: {every_steps: 20}
