# A single-question router over BANKING77's 77 intents. It reads the bare message: a question that
# never changes would double the cost and blur the mean.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  tuning: full
  encoder_dropout: true
  templates: {state: "{state}"}

stages:
  - {name: intents, sources: {banking77: 1}, epochs: 5, options: [16, 77], none_rate: 0.35, draws: 6}

optimizer: {encoder_rate: 1.0e-4}
validation: {rows: 1000, none_share: 0.2}
