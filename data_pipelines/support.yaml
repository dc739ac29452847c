licence: as jeva's
labelled_by: the generator, from model-written phrases
notes: Synthetic. Each split has sentences of its own, so test requests are worded as no training request is.
splits: {train: train, validation: validation, test: test}
converter: synthetic
settings:
  generator: support
  counts: {train: 4000, validation: 300, test: 600}
  wordings:
    team: ["Who should handle this?", "Which team is this for?"]
    angry: ["Is the writer angry?", "Do they sound angry?"]
    urgency: ["How soon is it needed?", "Rate the urgency."]
