# all-MiniLM-L6-v2 on built-in, synthetic data. The support requests have all three question types, and
# none. The other two sources teach it to read a question and its negation.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  tuning: full

stages:
  - {name: support, sources: {support: 7, everyday: 6, negation: 3}, steps: 700, options: [3, 8]}

train: {batch_size: 32, rephrase: true}
optimizer: {encoder_rate: 1.0e-4, head_rate: 1.0e-4}
validation: {rows: 300}
