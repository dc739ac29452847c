# Model-written. A phrase's position decides its split (see phrases.py), so add new ones at the end.
actions:
  - [escalate, do_not_escalate]
  - [high_priority, normal_priority]
  - [call_back, reply_by_email]
  - [offer_credit, no_credit]
  - [manager_review, no_review]
  - [specialist_queue, general_queue]
  - [fast_track, standard_track]
attributes:  # for either value, how a ticket says it and how a rule says it
  premium:
    true:
      ticket:
        - I'm on the premium plan.
        - We pay for premium.
        - My plan is the premium one.
        - I have a premium subscription.
        - I'm a premium member.
        - Our account is premium.
        - I upgraded to premium.
        - We are on your paid premium tier.
      rule:
        - the customer is on the premium plan
        - the plan is premium
        - they pay for premium
        - the account is a premium one
        - they are a premium member
        - they have premium
        - the tier is premium
        - the writer subscribes to premium
    false:
      ticket:
        - I'm on the free plan.
        - We use the free version.
        - My plan is the free one.
        - I have a free subscription.
        - I'm a free member.
        - Our account is free.
        - I stayed on the free level.
        - We are on your free tier.
      rule:
        - the customer is on the free plan
        - the plan is free
        - they use the free version
        - the account is a free one
        - they are a free member
        - they do not have premium
        - the tier is free
        - the writer does not subscribe to premium
  blocked:
    true:
      ticket:
        - I can't work at all.
        - Our work has stopped.
        - This blocks everything.
        - We are at a standstill.
        - I'm completely blocked.
        - Nobody can do their job.
        - All work is halted.
        - It stops me from working.
      rule:
        - their work is blocked
        - they cannot work
        - work has stopped
        - the problem halts their work
        - they are at a standstill
        - the fault stops their job
        - work is impossible
        - the writer is unable to work
    false:
      ticket:
        - I can still work.
        - Our work goes on.
        - It's only a small nuisance.
        - We are working as usual.
        - I have a workaround.
        - Everyone can do their job.
        - Work continues normally.
        - I'm able to carry on working.
      rule:
        - their work is not blocked
        - they can still work
        - work goes on
        - the problem does not halt their work
        - they have a way to carry on
        - the fault leaves their job unharmed
        - work is possible
        - the writer is able to work
  refund:
    true:
      ticket:
        - I want a refund.
        - Give me my money back.
        - Please refund me.
        - I expect to be reimbursed.
        - I'm asking for a refund.
        - Pay me back, please.
        - A refund is what I need.
        - I'd like my money returned.
      rule:
        - they ask for a refund
        - they want their money back
        - a refund is requested
        - the writer seeks a refund
        - the customer wants a refund
        - they ask to be paid back
        - the ticket demands a refund
        - they wish to be reimbursed
    false:
      ticket:
        - I don't want a refund.
        - Keep the money.
        - No refund is needed.
        - I don't expect to be reimbursed.
        - I'm not asking for a refund.
        - Don't pay me back.
        - A refund is not what I need.
        - There's no need to return my money.
      rule:
        - they do not ask for a refund
        - they do not want their money back
        - no refund is requested
        - the writer seeks no refund
        - the customer declines a refund
        - they do not ask to be paid back
        - the ticket demands no refund
        - they do not wish to be reimbursed
  repeat:
    true:
      ticket:
        - I wrote about this before.
        - This is my third message.
        - I already reported it.
        - I've contacted you twice about it.
        - I'm writing again.
        - I called about it last week.
        - This follows my earlier ticket.
        - You have heard from me on this already.
      rule:
        - they have written before
        - this is a repeat contact
        - it was already reported
        - the writer has been in touch earlier
        - they are writing again
        - it is not their first message
        - there is an earlier ticket
        - they contacted us previously
    false:
      ticket:
        - I haven't written before.
        - This is my first message.
        - I never reported it until now.
        - I'm contacting you for the first time.
        - This is a new report.
        - It's my first call about it.
        - I have no earlier ticket.
        - You haven't heard from me on this yet.
      rule:
        - they have not written before
        - this is a first contact
        - it was never reported before
        - the writer has not been in touch earlier
        - they are writing for the first time
        - it is their first message
        - there is no earlier ticket
        - they never contacted us previously
  mobile:
    true:
      ticket:
        - It happens on my phone.
        - I use the mobile app.
        - I'm on an iPhone.
        - I see it on my smartphone.
        - My device is an Android phone.
        - It's the phone app.
        - This is on mobile.
        - I'm using my cell phone.
      rule:
        - they use a phone
        - the device is mobile
        - it happens in the mobile app
        - the writer is on a smartphone
        - the problem is on a phone
        - they are on mobile
        - the phone app is affected
        - it occurs on a mobile device
    false:
      ticket:
        - It happens on my computer.
        - I use the desktop app.
        - I'm on a laptop.
        - I see it on my PC.
        - My device is a Windows desktop.
        - It's the computer version.
        - This is on desktop.
        - I'm using my office computer.
      rule:
        - they use a computer
        - the device is a desktop
        - it happens in the desktop app
        - the writer is on a PC
        - the problem is on a computer
        - they are on desktop
        - the computer version is affected
        - it occurs on a desktop machine
  europe:
    true:
      ticket:
        - I live in France.
        - We are based in Europe.
        - I'm writing from Germany.
        - I'm located in Italy.
        - Our office is in Madrid.
        - Greetings from Poland.
        - My home is in Sweden.
        - We're a European customer.
      rule:
        - they are in Europe
        - the customer is European
        - they write from Europe
        - the writer lives in Europe
        - the region is Europe
        - they are based in a European country
        - the ticket comes from Europe
        - their location is European
    false:
      ticket:
        - I live in Canada.
        - We are based in America.
        - I'm writing from Brazil.
        - I'm located in Mexico.
        - Our office is in Chicago.
        - Greetings from Texas.
        - My home is in Argentina.
        - We're an American customer.
      rule:
        - they are in the Americas
        - the customer is not European
        - they write from outside Europe
        - the writer lives in the Americas
        - the region is the Americas
        - they are based in an American country
        - the ticket comes from the Americas
        - their location is not European
