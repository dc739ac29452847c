hub: Muennighoff/natural-instructions
verify: false  # its files do not match the split sizes on its card
licence: Apache-2.0 for the definitions; the instances keep their sources' terms, which are often not stated
labelled_by: the people or rules behind each source data set (Super-NaturalInstructions, Wang et al.)
notes: >-
  The tasks with a closed set of labels. Validation has tasks of its own. Training holds rows of many public data
  sets, MNLI and MMLU among them. A model trained on it may not be clean on those, or on other built-in sources.
splits:
  train: train
  validation: {from: train, share: 0.05}
  test: test
split_by: task_name
lengths: {state: 115, option: 1, options: 3, shared: false}
converter: instructions
settings: {task: task_name, text: inputs, label: targets}
