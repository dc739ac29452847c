path: beir/toole
licence: MIT
labelled_by: a model, which wrote queries for each tool (MetaTool)
notes: >-
  The splits are not official. Train and validation offer 159 tools; the 40 of toole-unseen are kept out,
  as wrong options too. Test offers all 199.
how_to_get: >-
  Take the single-tool queries and the tool descriptions from https://github.com/HowieHwong/MetaTool, and
  write that folder in BEIR's form: corpus.jsonl (_id, the tool's name as title, its description as text),
  queries.jsonl (_id, text), and qrels/train.tsv, test.tsv and test_unseen_tools.tsv (query-id, corpus-id,
  score). Keep 40 tools' queries for the last, and a tenth of the others for test.
splits:
  train: train
  validation: {from: train, share: 0.04}
  test: test
split_by: query
also_held_out: [toole-unseen]
converter: beir
settings:
  only_relevant: [train]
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
