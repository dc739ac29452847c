# Yes-or-no questions about a text, on an encoder that was trained for entailment and so already reads one
# sentence against another. It is no embedding model, and stays at chance on intents: for those, use curriculum-small.
model:
  encoder: cross-encoder/nli-MiniLM2-L6-H768
  tuning: full
  templates: {state: "{state}</s></s>{question}"}  # how it was shown a premise and a hypothesis
  max_state_tokens: 256
  max_option_tokens: 256

stages:
  - name: mixed
    sources: {rte: 42, boolq-small: 14, snli: 13, everyday: 20, negation: 5, wishes: 3, sst5: 3}
    steps: 360
    max_state_tokens: 176

train: {batch_size: 24, group_size: 4, truncate: true}
optimizer: {encoder_rate: 5.0e-5, head_rate: 3.0e-4}
validation: {rows: 200, sources: [everyday-nouls]}
