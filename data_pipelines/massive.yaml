hub: mteb/amazon_massive_intent
config: en
licence: CC BY 4.0
labelled_by: crowd workers (Amazon)
notes: The definitions of cryptic labels are model-written.
splits: {train: train, validation: validation, test: test}
lengths: {state: 16, option: 3, options: 60}
converter: classes
settings:
  question: intent
  wordings:
    - Which intent does this message express?
    - What does the user want?
    - What should the assistant do?
  definitions:  # model-written
    email_addcontact: add an email contact
    email_querycontact: look up a contact
    email_sendemail: send an email
    general_quirky: small talk or an odd remark
    iot_cleaning: start the robot vacuum
    iot_coffee: make coffee
    iot_hue_lightchange: change the colour of the lights
    iot_hue_lightdim: dim the lights
    iot_hue_lightoff: turn the lights off
    iot_hue_lighton: turn the lights on
    iot_hue_lightup: brighten the lights
    iot_wemo_off: turn a smart plug off
    iot_wemo_on: turn a smart plug on
    lists_createoradd: create or add to a list
    music_dislikeness: dislike a song
    music_likeness: like a song
    qa_currency: currency exchange rate
    qa_definition: meaning of a word
    qa_factoid: general knowledge question
    qa_maths: maths question
    qa_stock: stock price
rephrasings:  # model-written
  intent:
    share: 0.12
    wordings: ["Which one fits?", "Who handles this?", "Classify the message.", "Which option fits this request?"]
    affirmed: ["Is this about {option}?", "Does it concern {option}?", "Is the topic {option}?"]
    negated: ["Is this not about {option}?", "Is it unrelated to {option}?"]
