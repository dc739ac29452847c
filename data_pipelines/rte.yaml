hub: nyu-mll/glue
config: rte
licence: not stated
labelled_by: people
notes: Test is the official validation set, as the official test set has no labels. The definitions are model-written.
splits:
  train: train
  validation: {from: train, share: 0.1}
  test: validation
split_by: sentence1
lengths: {state: 93, option: 6, options: 2}
converter: yes_no
settings:
  text: {premise: sentence1, hypothesis: sentence2}
  true_label: entailment
  false_label: not_entailment
  question: follows
  wordings:
    - Does the hypothesis follow?
    - Does the premise support the hypothesis?
    - Is the hypothesis implied?
  if_true: The hypothesis follows from the premise  # model-written, as is the next
  if_false: The premise does not establish the hypothesis
rephrasings:  # model-written
  follows:
    share: 0.4
    affirmed: ["Does the hypothesis follow?", "Is the hypothesis established?"]
    negated: ["Is the hypothesis unsupported?", "Does the hypothesis not follow?"]
