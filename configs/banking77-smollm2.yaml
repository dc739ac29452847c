# banking77 on a small decoder with last-token pooling: the real-weights stand-in for Qwen.
extends: banking77
model:
  encoder: HuggingFaceTB/SmolLM2-135M-Instruct
  pooling: last
  tuning: lora
  lora: {rank: 16, alpha: 32}
  templates:  # with one question, the options' prompt serves the state too, at half a chat prompt's length
    state: 'This text: "{state}" means in one word: "'
  max_state_tokens: 512
  max_option_tokens: 512

stages:
  - {name: intents, sources: {banking77: 1}, epochs: 0.6, options: [77, 77]}

train: {start_rows: 256}
optimizer: {encoder_rate: 1.0e-3}
