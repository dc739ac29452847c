path: records/sharc
download: sharc
licence: CC BY-SA 3.0
labelled_by: crowd workers (ShARC, Saeidi et al.; OR-ShARC, Gao et al.)
notes: >-
  The splits are not official: they are cut by rule from OR-ShARC's dev and test sets. The question and the
  options' definitions are model-written.
splits: {train: train.jsonl.gz, validation: dev.jsonl.gz, test: test.jsonl.gz}
converter: records
lengths: {state: 142, option: 13, options: 3}
