path: records/prometheus_rubrics
download: rubrics
licence: Apache-2.0
labelled_by: GPT-4 (Prometheus's Vicuna Bench and MT-Bench)
notes: The splits are not official, and no criterion is in two of them. The states are long.
splits:
  train: train.jsonl.gz
  validation: {from: train.jsonl.gz, share: 0.15}
  test: test.jsonl.gz
split_by: instructions
converter: records
lengths: {state: 647, option: 21, options: 5, shared: false}
