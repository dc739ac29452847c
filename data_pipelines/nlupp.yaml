path: tables/nlupp
licence: CC BY 4.0
labelled_by: people (PolyAI)
notes: >-
  The banking half of NLU++. The splits are not official. It asks 32 of the 48 questions; the others are
  nlupp-unseen's.
how_to_get: >-
  Take nlupp from https://github.com/PolyAI-LDN/task-specific-datasets. Write banking's folds 0 to 3 as
  banking_test.jsonl.gz and the rest as banking_train.jsonl.gz, with a line a request: text, and its
  intents as labels. questions.json maps each banking intent to its yes-or-no question.
splits:
  train: banking_train.jsonl.gz
  validation: {from: banking_train.jsonl.gz, share: 0.1}
  test: banking_test.jsonl.gz
split_by: text
converter: label_questions
settings: {held_out_share: 0.333}
