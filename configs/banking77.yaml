# A single-question router over BANKING77's 77 intents. It reads the bare message: a question that
# never changes would double the cost and blur the mean.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  encoder_dropout: true
  lora: {rank: 64, alpha: 128}
  templates: {state: "{state}"}

stages:
  - {name: intents, sources: {banking77: 1}, epochs: 6, options: [77, 77]}

optimizer: {encoder_rate: 4.0e-4}
validation: {rows: 1000}
