# Questions about a text, on an encoder that was trained for entailment and so already reads one sentence
# against another. It is no embedding model: for many options that it never saw, use curriculum-small.
model:
  encoder: cross-encoder/nli-MiniLM2-L6-H768
  tuning: full
  templates: {state: "{state}</s></s>{question}"}  # how it was shown a premise and a hypothesis
  max_state_tokens: 256
  max_option_tokens: 256

stages:
  - name: mixed
    sources: {
      boolq-small: 20, rte: 19, snli: 3, natural-instructions-small: 4,
      everyday: 12, wishes: 2, negation: 5, policies-wide: 4, support: 6, sst5: 2, banking77: 13, clinc150: 10,
    }
    steps: 450
    options: [4, 16]
    max_state_tokens: 176

train: {batch_size: 24, group_size: 8, truncate: true, rephrase: true}
optimizer: {encoder_rate: 5.0e-5, head_rate: 3.0e-4}
validation: {rows: 150, max_options: 160, sources: [everyday-nouls]}
