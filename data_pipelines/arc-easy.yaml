hub: allenai/ai2_arc
config: ARC-Easy
licence: CC BY-SA 4.0
labelled_by: exam authors
splits: {train: train, validation: validation, test: test}
lengths: {state: 28, option: 5, options: 4, shared: false}
converter: multiple_choice
settings:
  wordings: ["Which answer is right?", "What is the answer?", "Pick the best answer."]
rephrasings:  # model-written
  answer:
    share: 0.1
    affirmed: ["Is the answer {option}?"]
    negated: ["Is {option} a wrong answer?"]
