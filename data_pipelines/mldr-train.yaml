hub: sentence-transformers/mldr
config: en-triplet
licence: MIT
labelled_by: a model (GPT-3.5 wrote a query for each document)
notes: A split's options are its own rows' right and wrong documents.
splits:
  train: train
  validation: {from: train, share: 0.02}
  test: {from: train, share: 0.02}
split_by: anchor
also_held_out: [mldr]
lengths: {state: 20, option: 3300, options: 50000, negatives: 1}  # assumed, and not measured
converter: triplets
settings:
  query: anchor
  wordings:
    - Which document answers this?
    - Where is the answer?
    - Find the relevant document.
