hub: SetFit/sst5
licence: not stated
labelled_by: crowd workers
notes: The levels' descriptions are model-written.
splits: {train: train, validation: validation, test: test}
converter: ratings
settings:
  question: sentiment
  wordings:
    - How positive is this review?
    - How much did the reviewer like it?
    - Rate the sentiment.
  levels:  # model-written
    - "Very negative: the reviewer hated it"
    - "Negative: the reviewer was disappointed"
    - "Neutral: mixed feelings or no opinion"
    - "Positive: the reviewer liked it"
    - "Very positive: the reviewer loved it"
