path: beir/tool_pool/train
download: tool_pool
licence: Apache-2.0 (BFCL, StableToolBench) and MIT (ACEBench)
labelled_by: BFCL's authors, for its users' live queries; models, which wrote the other queries
notes: >-
  The splits are not official. No tool's name, description or provider is also in tool-pool-unseen, and no
  tool of the bfcl source is here. ToolRet holds parts of it.
splits:
  train: train
  validation: {from: train, share: 0.05}
split_by: query
also_held_out: [tool-pool-unseen]
converter: beir
settings:
  parameters: true
  question: tool
  wordings:
    - Which tool fits this request?
    - Which tool can do this?
    - Pick the right tool.
lengths: {state: 53, option: 40, options: 3574}
