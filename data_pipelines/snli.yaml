hub: stanfordnlp/snli
licence: CC BY-SA 4.0
labelled_by: crowd workers
notes: Pairs on which the labellers did not agree are left out. The definitions are model-written.
splits: {train: train, validation: validation, test: test}
lengths: {state: 46, option: 6, options: 3}
converter: pairs
settings:
  text: {premise: premise, hypothesis: hypothesis}
  question: relation
  wordings:
    - How does the hypothesis relate to the premise?
    - Does the hypothesis follow?
    - Is the hypothesis true?
  options:  # model-written
    entailment: The hypothesis follows from the premise
    neutral: The premise leaves the hypothesis open
    contradiction: The premise rules the hypothesis out
rephrasings:  # model-written
  relation:
    share: 0.2
    affirmed: ["Is it so? {option}"]
    negated: ["Is it untrue? {option}"]
