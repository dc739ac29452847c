# all-MiniLM-L6-v2 on built-in, synthetic data. The support requests have all three question types, and
# none. The other sources teach it to read a question, and a "not".
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  tuning: full

stages:
  - {name: support, sources: {support: 6, support-plain: 4, everyday: 5, negation: 3, wishes: 2}, steps: 800, options: [3, 8]}
remember: support

train: {batch_size: 32, rephrase: true}
optimizer: {encoder_rate: 1.0e-4, head_rate: 1.0e-4}
validation: {rows: 300}
