# A short form of the first two stages on a small decoder: the stand-in for jeva-4b that has real weights.
model:
  encoder: HuggingFaceTB/SmolLM2-135M-Instruct
  start: paper  # this model is too small to answer a Noul by itself, and these prompts are shorter
  pooling: last
  lora: {rank: 16, alpha: 32}
  templates: {state: "State: {state}\nQuestion: {question}\nAnswer:", option: "Answer: {option}"}
  max_state_tokens: 256
  max_option_tokens: 256

stages:  # negation leaves its plateau near step 235, and falls back if the rate then stays as high
  - {name: typed, sources: {negation: 1}, steps: 240, options: [2, 8], warmup: 0.05, decay: constant}
  - {name: intent, sources: {banking77: 1}, steps: 300, replay: 0.5, rate_scale: 0.35, options: [8, 16]}

train: {batch_size: 16, truncate: true, rephrase: true}
optimizer: {encoder_rate: 6.0e-4}
validation: {rows: 200}
