hub: LocalLLaMA/typed-decisions
config: all
revision: ea9306458d6e9563628369a3d1e72e362fb381d2
licence: Apache-2.0
labelled_by: a teacher model
splits:
  train: train
  validation: {from: train, share: 0.1}
  test: test
split_by: state
lengths: {state: 300, option: 15, options: 4, shared: false}  # assumed, and not measured
converter: records
settings:
  state_is_json: true
