path: records/emobank
download: emobank
licence: CC BY-SA 4.0
labelled_by: crowd workers (EmoBank, Buechel and Hahn)
notes: >-
  Valence and dominance, in three balanced levels. The questions and the levels' descriptions are
  model-written. Arousal is emobank-unseen's.
splits:
  train: train.jsonl.gz
  validation: {from: train.jsonl.gz, share: 0.1}
  test: test_seen_scales.jsonl.gz
split_by: state
also_held_out: [emobank-unseen]
converter: records
lengths: {state: 32, option: 4, options: 3}
