path: records/sgd
download: sgd
licence: CC BY-SA 4.0
labelled_by: a simulator, whose dialogues crowd workers reworded (Google's Schema-Guided Dialogue)
notes: >-
  A sample of each official split. The right services of validation and test are not in train. The question
  is model-written. The flan-t5 models have probably seen these dialogues.
splits: {train: train.jsonl.gz, validation: dev.jsonl.gz, test: test.jsonl.gz}
converter: records
lengths: {state: 108, option: 15, options: 51}
