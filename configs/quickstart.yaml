# all-MiniLM-L6-v2 on the built-in, synthetic support requests: all three question types, and none.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2

stages:
  - {name: support, sources: {support: 1}, steps: 150, options: [3, 8]}
