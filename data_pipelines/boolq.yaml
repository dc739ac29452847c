hub: google/boolq
licence: CC BY-SA 3.0
labelled_by: people
notes: Test is the official validation set.
splits:
  train: train
  validation: {from: train, share: 0.05}
  test: validation
split_by: passage
lengths: {state: 132, option: 1, options: 2}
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
