hub: rajpurkar/squad_v2
licence: CC BY-SA 4.0
labelled_by: crowd workers
notes: >-
  The options are the passage's sentences, and an unanswerable question is none. All three splits are cut
  from the official validation set, by passage. Its figures cannot be compared with published ones, and a
  model trained on it is not clean on squad2's test split.
splits:
  train: validation
  validation: {from: validation, share: 0.1}
  test: {from: validation, share: 0.15}
split_by: context
converter: sentences
settings:
  question: sentence
  wordings:
    - Which sentence answers this?
    - Where is the answer?
    - Find the sentence with the answer.
