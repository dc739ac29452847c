# The real Qwen3.5 class, with one DeltaNet and one attention layer and seeded random weights.
# It needs no download and trains in seconds, so it checks a set-up; it learns next to nothing.
model:
  encoder: random:qwen3.5-tiny
  pooling: last
  lora: {rank: 4, alpha: 8}
  head: {heads: 4}
  templates:
    state: "State: {state}\nQuestion: {question}\nAnswer:"
    option: "Option: {option}\nMeaning:"
  max_state_tokens: 1024
  max_option_tokens: 1024

stages:
  - {name: support, sources: {support: 1}, steps: 20, options: [3, 8]}

train: {batch_size: 8, precision: float32, start_rows: 32}
validation: {rows: 48}
checkpoint: {every_steps: 10}
