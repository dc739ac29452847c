# Model-written. A phrase's position decides its split (see phrases.py), so add new ones at the end.
actions:
  - cancel the order
  - close the account
  - send a replacement
  - renew the plan
  - issue a refund
  - change the address
  - reset the password
  - block the card
  - delete the files
  - call the office
  - book an engineer
  - upgrade the licence
  - resend the invoice
  - share the report
  - pause the deliveries
  - extend the trial
  - merge the profiles
  - publish the review
  - move the appointment
  - restart the server
  - ship the parcel
  - archive the project
  - raise the limit
  - remove the discount
wanted:
  - Please {}.
  - I want you to {}.
  - Go ahead and {}.
  - I'd be glad if you would {}.
  - Could you {}?
  - You should {}.
  - I'm asking you to {}.
  - Be sure to {}.
  - I need you to {}.
  - Yes, do {}.
  - Don't forget to {}.
  - Kindly {}.
  - It's time to {}.
  - I would like you to {}.
  - Feel free to {}.
  - My wish is that you {}.
unwanted:
  - Please do not {}.
  - I don't want you to {}.
  - Never {}.
  - I'd be glad if you would not {}.
  - Could you not {}?
  - You shouldn't {}.
  - I'm asking you not to {}.
  - Be sure not to {}.
  - There is no need to {}.
  - No, don't {}.
  - I forbid you to {}.
  - Kindly do not {}.
  - You must not {}.
  - I would rather you didn't {}.
  - On no account {}.
  - My wish is that you never {}.
questions:
  - plain: Should we {}?
    negated: Should we decline to {}?
  - plain: Do they want us to {}?
    negated: Do they want us not to {}?
  - plain: Is it right to {}?
    negated: Is it wrong to {}?
  - plain: Are we asked to {}?
    negated: Are we asked not to {}?
  - plain: Must we {}?
    negated: Must we never {}?
  - plain: Is it true that we should {}?
    negated: Is it false that we should {}?
  - plain: Were we told to {}?
    negated: Were we told not to {}?
  - plain: Is the request to {}?
    negated: Is the request not to {}?
