hub: mteb/scifact
config: default
licence: CC BY 4.0 (claims), ODC-By 1.0 (abstracts)
labelled_by: experts
splits:
  train: train
  validation: {from: train, share: 0.15}
  test: test
split_by: query
lengths: {state: 27, option: 326, options: 5183}
converter: retrieval
settings:
  wordings:
    - Which abstract bears on this claim?
    - Which paper has the evidence?
    - Find the relevant study.
