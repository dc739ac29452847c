licence: part of jeva; no outside data
labelled_by: a model, which wrote the states and the questions
notes: For evaluation only. Each state is asked both ways, with no criteria, in topics and wordings that no generator has.
splits: {validation: validation, test: test}
converter: synthetic
settings:
  generator: everyday-nouls
  counts: {validation: 100, test: 200}
