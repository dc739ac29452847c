path: records/legalbench
download: legalbench
licence: CC BY 4.0
labelled_by: people (The Atticus Project's CUAD, as tasks of LegalBench)
notes: >-
  The splits are not official, and no question is in two of them. The clauses are from LegalBench's files of
  2022, so figures cannot be compared with published ones.
splits: {train: cuad_train.jsonl.gz, validation: cuad_dev.jsonl.gz, test: cuad_test.jsonl.gz}
converter: records
lengths: {state: 121, option: 1, options: 2}
