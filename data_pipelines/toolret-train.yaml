hub: mangopy/ToolRet-Training-20w
licence: not stated; the sets that it gathers keep their own terms
labelled_by: the makers of the sets that it gathers, people and models
notes: A split's options are its own rows' right and wrong tools.
splits:
  train: train
  validation: {from: train, share: 0.005}
  test: {from: train, share: 0.005}
split_by: query
also_held_out: [toolret]
lengths: {state: 60, option: 150, options: 40000, negatives: 15}  # assumed, and not measured
converter: triplets
settings:
  question: tool
  wordings:
    - Which tool fits this request?
    - Which tool can do this?
    - Pick the right tool.
rephrasings:  # model-written
  tool:
    share: 0.05
    wordings: ["Which option fits this request?", "What should be called?"]
    affirmed: ["Can this tool help? {option}"]
    negated: ["Is this tool useless here? {option}"]
