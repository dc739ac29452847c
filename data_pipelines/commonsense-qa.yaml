hub: tau/commonsense_qa
licence: MIT
labelled_by: crowd workers
notes: Test is the official validation set, as the official test set has no labels.
splits:
  train: train
  validation: {from: train, share: 0.05}
  test: validation
split_by: question
lengths: {state: 21, option: 2, options: 5, shared: false}
converter: multiple_choice
settings:
  wordings: ["Which answer is right?", "What is the most likely answer?", "Pick the best answer."]
rephrasings:  # model-written
  answer:
    share: 0.1
    affirmed: ["Is the answer {option}?"]
    negated: ["Is {option} a wrong answer?"]
