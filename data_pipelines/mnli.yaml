hub: nyu-mll/multi_nli
licence: varies by genre; see the data set's card
labelled_by: crowd workers
notes: Validation is the matched and test the mismatched validation set. The definitions are model-written.
splits: {train: train, validation: validation_matched, test: validation_mismatched}
lengths: {state: 55, option: 6, options: 3}  # assumed, and not measured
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
