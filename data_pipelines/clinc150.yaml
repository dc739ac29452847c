hub: clinc/clinc_oos
config: plus
licence: CC BY 3.0
labelled_by: crowd workers
notes: Out-of-scope rows have the answer none. The definitions of cryptic labels are model-written.
splits: {train: train, validation: validation, test: test}
lengths: {state: 17, option: 2, options: 150}
converter: classes
settings:
  label: intent
  none_label: oos
  question: intent
  wordings:
    - Which intent does this message express?
    - What does the user want?
    - What is this request about?
  definitions:  # model-written
    apr: annual percentage rate of a card
    carry_on: carry-on luggage rules
    food_last: how long food keeps
    gas: fuel left in the tank
    mpg: fuel economy of a car
    pto_balance: vacation days left
    pto_request: request time off
    pto_request_status: status of a time off request
    pto_used: vacation days used
    routing: bank routing number
    text: send a text message
    w2: W-2 tax form
rephrasings:  # model-written
  intent:
    share: 0.12
    wordings: ["Which one fits?", "Who handles this?", "Classify the message.", "Which option fits this request?"]
    affirmed: ["Is this about {option}?", "Does it concern {option}?", "Is the topic {option}?"]
    negated: ["Is this not about {option}?", "Is it unrelated to {option}?"]
