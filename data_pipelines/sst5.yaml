hub: SetFit/sst5
licence: not stated
labelled_by: crowd workers
notes: The levels' descriptions are model-written.
splits: {train: train, validation: validation, test: test}
lengths: {state: 31, option: 7, options: 5}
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
rephrasings:  # model-written
  sentiment:
    share: 0.7
    wordings: ["How good is it?", "What is the verdict?"]
    affirmed: ["Is the review positive?", "Did they like it?", "Would they recommend it?", "Is this praise?", "Is the writer pleased?"]
    negated: ["Is the review negative?", "Did they dislike it?", "Did they not enjoy it?", "Is this a complaint?", "Is the writer disappointed?"]
    scales:
      - [Bad, Average, Good]
      - [Negative, Positive]
      - [Terrible, Poor, Fair, Good, Very good, Excellent]
      - [Hated it, Disliked it, Liked it, Loved it]
