hub: google/boolq
licence: CC BY-SA 3.0
labelled_by: people
notes: >-
  All three splits are cut from the official validation set, by passage. Its figures cannot be compared
  with published ones, and a model trained on it is not clean on boolq's test split.
splits:
  train: validation
  validation: {from: validation, share: 0.1}
  test: {from: validation, share: 0.15}
split_by: passage
converter: yes_no
settings:
  text: passage
  question_column: question
  label: answer
rephrasings:  # model-written
  answer:
    share: 0.3
    affirmed: ["{question}?", "Is the answer yes: {question}?"]
    negated: ["Is the answer no: {question}?"]
