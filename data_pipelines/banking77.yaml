hub: mteb/banking77
revision: 0fd18e25b25c072e09e0d92ab615fda904d66300
licence: CC BY 4.0
labelled_by: people (PolyAI)
splits:
  train: train
  validation: {from: train, share: 0.05}
  test: test
split_by: text
lengths: {state: 22, option: 4, options: 77}
converter: classes
settings:
  label: label_text
  question: intent
  wordings:
    - Which intent does this message express?
    - What does the customer want?
    - What is this message about?
rephrasings:  # model-written
  intent:
    share: 0.12
    wordings: ["Which one fits?", "Who handles this?", "Classify the message.", "Which option fits this request?"]
    affirmed: ["Is this about {option}?", "Does it concern {option}?", "Is the topic {option}?"]
    negated: ["Is this not about {option}?", "Is it unrelated to {option}?"]
