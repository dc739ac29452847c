hub: nyu-mll/glue
config: stsb
licence: CC BY-SA 4.0 for the scores; the sentences keep their own terms
labelled_by: people
notes: Test is the official validation set, as the official test set has no labels. The levels' descriptions are model-written.
splits:
  train: train
  validation: {from: train, share: 0.08}
  test: validation
split_by: sentence1
lengths: {state: 44, option: 8, options: 6}
converter: ratings
settings:
  text: {a: sentence1, b: sentence2}
  question: similarity
  wordings:
    - How similar are the two sentences?
    - How close are they in meaning?
    - Rate their similarity.
  levels:  # model-written
    - The sentences are unrelated
    - They share a topic and nothing more
    - They share a few details but say different things
    - They say roughly the same, with an important difference
    - They say the same, apart from a small detail
    - They mean exactly the same
rephrasings:  # model-written
  similarity:
    affirmed: ["Do they mean the same?", "Are the sentences alike?"]
    negated: ["Do they differ in meaning?", "Are the sentences not alike?"]
    scales:
      - [Different, Related, The same]
      - [Not similar, Slightly similar, Very similar, Identical]
