# A short form of the first two stages on a small decoder, set up as jeva-4b is: its stand-in with real weights.
model:
  encoder: HuggingFaceTB/SmolLM2-135M-Instruct
  pooling: last
  lora: {rank: 16, alpha: 32}
  templates: {state: "State: {state}\nQuestion: {question}\nAnswer:", option: "Option: {option}\nMeaning:"}
  max_state_tokens: 256
  max_option_tokens: 256

stages:
  - {name: typed, sources: {negation: 3, everyday: 1}, steps: 220, options: [2, 8], decay: constant}
  - {name: intent, sources: {banking77: 1}, steps: 170, replay: 0.25, options: [8, 16]}

train: {batch_size: 16, truncate: true, rephrase: true}
optimizer: {encoder_rate: 6.0e-4}
validation: {rows: 100}
