hub: osunlp/Mind2Web
licence: CC BY 4.0
labelled_by: people
notes: >-
  The official test sets are not on the hub, so all three splits are cut from the training set, by web site.
  Its figures cannot be compared with published ones.
splits:
  train: train
  validation: {from: train, share: 0.1}
  test: {from: train, share: 0.15}
split_by: website
lengths: {state: 100, option: 25, options: 400, shared: false}  # assumed, and not measured
converter: mind2web
settings:
  question: element
  wordings:
    - Which element comes next?
    - Where should the agent act?
    - Pick the next element.
