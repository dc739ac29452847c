# Options with examples, whose vectors a step averages.
path: .
converter: records
splits: {train: train.jsonl, validation: validation.jsonl}
