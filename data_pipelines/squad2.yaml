hub: rajpurkar/squad_v2
licence: CC BY-SA 4.0
labelled_by: crowd workers
notes: The options are the passage's sentences, and an unanswerable question is none. Test is the official validation set.
splits:
  train: train
  validation: {from: train, share: 0.02}
  test: validation
split_by: context
lengths: {state: 18, option: 36, options: 5, shared: false}
converter: sentences
settings:
  question: sentence
  wordings:
    - Which sentence answers this?
    - Where is the answer?
    - Find the sentence with the answer.
