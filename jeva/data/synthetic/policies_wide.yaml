# Model-written training wordings, by a writer who was shown none of the held-out ones. Any that
# happened to share 60% of its words with one was then dropped.
premium:
  true:
    ticket: [
      "I'm on the premium plan.", "We upgraded to premium last spring.", "My account is premium, not free.",
      "I pay for premium every month.", "Premium member here!", "I'm no longer on the free tier.",
      "Our team holds a premium subscription.", "You bill me at the premium rate.", "This isn't a free account.",
      "I left the free plan for premium.", "My profile shows the premium badge.",
      "We're paying customers on your top tier.", "I just renewed my premium membership.",
      "Premium is the package I chose.", "I've never cancelled my premium subscription.",
      "My employer bought me a premium seat.", "We don't use the free version.", "For reference, my tier is premium.",
      "I have the paid plan.", "Our premium licence is still active.", "I write as a premium subscriber.",
      "My plan isn't free, it's premium.", "We went premium and stayed there.", "I signed up for the paid edition.",
      "Please note my premium status.", "Free wasn't enough, so I bought premium.", "Our premium term hasn't expired.",
      "I'm one of your paying members.", "The billing page lists me as premium.",
      "We subscribe annually at the premium level.",
    ]
    rule: [
      "the customer pays for premium", "the account is not free", "the user holds a premium subscription",
      "a premium membership is active", "the sender has upgraded to premium",
      "the ticket comes from a paying subscriber", "they are on the paid tier", "the requester has left the free plan",
      "premium status applies", "the client is billed for premium", "the subscription is no longer free",
      "the account carries a premium licence", "the writer belongs to the premium tier",
      "their premium plan has not lapsed", "a paid plan is in place", "the customer isn't a free user",
      "billing records show premium", "the person chose premium over free", "the membership level is premium",
      "they subscribe to the premium package", "the user has bought the premium edition",
      "the author is a premium member", "their tier is premium rather than free", "the plan costs money",
      "the account holder has gone premium", "a premium customer is writing", "they do not use the free version",
      "the client is enrolled in premium", "the sender occupies a premium seat",
    ]
  false:
    ticket: [
      "I'm on the free plan.", "We never upgraded to premium.", "My account is free, not premium.",
      "I don't pay for a subscription.", "Free user here!", "I'm no longer a premium member.",
      "Our team uses the free tier.", "My plan costs me nothing.", "This isn't a premium account.",
      "I dropped from premium to free.", "My profile says free membership.", "We aren't paying customers.",
      "I haven't bought premium yet.", "Free is the package I chose.", "I cancelled premium and now use free.",
      "We get by without a paid plan.", "I only have the free version.", "For reference, my tier is free.",
      "Our premium expired, so we're on free.", "I write as a non-paying user.", "My plan isn't premium, it's free.",
      "We started free and stayed there.", "I signed up for the no-cost edition.",
      "Please note that my account is free.", "Premium was too pricey, so I picked free.",
      "We use your service free of charge.", "I'm not one of your premium subscribers.",
      "The billing page lists me as free.", "I'm sticking with the free option.",
    ]
    rule: [
      "the customer pays nothing for the plan", "the account is not premium", "the user holds no premium subscription",
      "a free membership is active", "the sender has never upgraded to premium", "the ticket comes from a free user",
      "they are on the no-cost tier", "the requester has downgraded to free", "premium status does not apply",
      "the client is not billed for premium", "the subscription is no longer premium",
      "the account lacks a premium licence", "the writer belongs to the free tier", "their premium plan has lapsed",
      "no paid plan is in place", "the customer isn't a paying subscriber", "billing records show the free plan",
      "the person chose free over premium", "the membership level is free", "they remain on the free package",
      "the user has yet to buy premium", "the author is a non-paying member", "their tier is free rather than premium",
      "the plan comes at no charge", "the account holder goes without premium", "a free customer is writing",
      "they only use the free version", "the client is enrolled in the free plan", "the sender occupies a free seat",
    ]
blocked:
  true:
    ticket: [
      "I can't work at all.", "This has stopped my work completely.", "I'm totally blocked!",
      "Nothing can get done until this is fixed.", "Our whole team is at a standstill.",
      "There's no way for me to continue working.", "I am unable to do my job.", "Work has ground to a halt.",
      "We're stuck with no workaround.", "This prevents me from working.", "My tasks are impossible right now.",
      "I've had to stop working.", "We can no longer operate.", "Everything I need to do is frozen.",
      "I'm sitting idle because of this.", "None of my work can proceed.", "This is a complete showstopper!",
      "We're dead in the water.", "I cannot make any progress.", "The problem has shut our work down.",
      "Without a fix, I can't carry on.", "My job is on hold until it's resolved.", "Not one task can be finished.",
      "It keeps me from doing anything.", "Working is out of the question.", "I'm not able to get anything done.",
      "All our projects have stalled over this.", "The fault has put me out of action.",
      "Nobody here can do their job.", "My workflow is entirely paralysed.",
    ]
    rule: [
      "the customer cannot work", "work has stopped entirely", "the user is blocked", "no work can be done",
      "the issue prevents them from working", "the sender is unable to continue working",
      "their job is at a standstill", "the problem halts all progress", "the requester is stuck without a workaround",
      "working is not possible", "the client can no longer operate", "their tasks cannot proceed",
      "the fault leaves them idle", "the writer has had to stop work", "the issue is a showstopper",
      "nothing can get done", "the person can't do their job", "operations have ground to a halt",
      "their workflow is paralysed", "they have no way to keep working", "the ticket reports a total work stoppage",
      "work must wait for a fix", "the user is out of action", "the problem makes work impossible",
      "none of their work can continue", "the customer is kept from working", "all their tasks are stalled",
      "they are not able to work", "the author has lost the ability to work", "the fault has shut their work down",
    ]
  false:
    ticket: [
      "I can still work.", "This hasn't stopped my work.", "I'm not blocked!", "Things are getting done despite this.",
      "Our team is working as usual.", "I have a way to continue working.", "I am able to do my job.",
      "Work carries on regardless.", "We're managing with a workaround.", "This doesn't prevent me from working.",
      "My tasks remain perfectly doable.", "I haven't had to stop working.", "We can operate normally.",
      "Nothing I need to do is held up.", "I'm staying productive in the meantime.", "None of my work is affected.",
      "This is no showstopper.", "We're still up and running.", "I keep making progress anyway.",
      "The problem never interrupted our work.", "Even without a fix, I can carry on.", "My job isn't on hold.",
      "Every task can still be finished.", "It's annoying, but I can work.", "Working is no trouble for now.",
      "I'm not stuck, just inconvenienced.", "Our projects are moving along fine.", "I can work around the fault.",
      "Nobody here is kept from working.", "My workflow continues without interruption.",
    ]
    rule: [
      "the customer can still work", "work has not stopped", "the user is not blocked", "work can be done as usual",
      "the issue does not prevent working", "the sender is able to continue working", "their job goes on regardless",
      "the problem never halts progress", "the requester gets by with a workaround", "working remains possible",
      "the client can operate normally", "their tasks can proceed", "the fault leaves them productive",
      "the writer hasn't had to stop work", "the issue is no showstopper", "things still get done",
      "the person can do their job", "operations continue without interruption", "their workflow is unimpeded",
      "they have a way to keep working", "the ticket reports no work stoppage", "work need not wait for a fix",
      "the user is still in action", "the problem is only an inconvenience", "none of their work is held up",
      "nothing keeps the customer from working", "their tasks are moving along", "they are not stuck",
      "the author retains the ability to work", "they carry on despite the fault",
    ]
refund:
  true:
    ticket: [
      "I want a refund.", "Please give me my money back.", "Refund me now!", "I'd like to be reimbursed.",
      "Kindly return my payment.", "I won't settle for anything but a refund.", "Please reverse the charge.",
      "We are requesting repayment.", "Don't keep my money, send it back.", "I'm asking you to refund this.",
      "Put the amount back on my card.", "Nothing short of a refund will do.", "I don't want credit, I want a refund.",
      "Consider this my refund request.", "You need to pay me back.", "I insist on getting my money returned.",
      "We would appreciate a reimbursement.", "I'm not leaving without a refund.", "Please process a refund for me.",
      "My money should be sent back.", "I hereby claim a refund.", "Getting refunded is my goal.",
      "No vouchers, just my money back!", "I'm hoping you'll refund us.", "I am not dropping my refund claim.",
      "Send back what I paid.", "We demand our money back!", "Yes, a refund would be welcome.",
      "I'm seeking to recover my payment.",
    ]
    rule: [
      "the customer wants a refund", "a refund is requested", "the user asks for their money back",
      "reimbursement is being sought", "the sender demands repayment", "they would like the charge reversed",
      "the ticket includes a refund request", "the requester expects to be refunded", "nothing but a refund will do",
      "the client wishes to be paid back", "a refund claim is made", "the writer insists on reimbursement",
      "they won't settle without a refund", "the person seeks to recover a payment",
      "money back is the desired outcome", "the customer has not waived a refund", "their payment is wanted back",
      "the author hopes for a refund", "they are after a refund", "the message calls for repayment",
      "the user is applying for a refund", "a return of funds is demanded", "they want a refund, not credit",
      "the sender asks to be reimbursed", "the request is for money back", "the client is pursuing a refund",
      "they will not forgo a refund", "the customer is reclaiming their money", "the ticket asks us to repay them",
      "a refund is what they want",
    ]
  false:
    ticket: [
      "I don't want a refund.", "Please keep the money.", "No refund needed!", "I'm not looking to be reimbursed.",
      "I want a fix rather than a refund.", "Please don't reverse any charge.", "We aren't requesting repayment.",
      "Getting money back doesn't interest me.", "I never asked for a refund.", "Leave any charges as they are.",
      "A refund would be unnecessary.", "I'd rather not be refunded.", "This isn't a refund request.",
      "You needn't pay me back.", "I'm happy to go without a refund.", "We decline any reimbursement.",
      "Skip the refund, thanks.", "Please do not process a refund.", "My money can stay with you.",
      "I waive any refund.", "Getting refunded isn't my goal.", "Just help, no money back!",
      "I have no wish for a refund.", "I'm making no claim for repayment.", "Forget about refunding me.",
      "We want neither a refund nor credit.", "I'll pass on a refund.", "I'm after answers instead of money back.",
    ]
    rule: [
      "the customer does not want a refund", "no refund is requested", "the user isn't asking for money back",
      "reimbursement is not being sought", "the sender declines repayment", "they want no charge reversed",
      "the ticket includes no refund request", "the requester doesn't expect to be refunded", "a refund is unwanted",
      "the client has no wish for repayment", "no refund claim is made", "the writer turns down reimbursement",
      "they are content without a refund", "the person lets us keep the money", "money back is not the desired outcome",
      "the customer has waived a refund", "their payment is not wanted back", "the author has no interest in a refund",
      "they are not after a refund", "the message rules out repayment", "the user passes on a refund",
      "no return of funds is demanded", "they want help instead of a refund", "the sender never asks to be reimbursed",
      "the request is not for money back", "the client considers a refund unnecessary", "they choose to forgo a refund",
      "the customer isn't reclaiming any money", "the ticket says not to repay them",
      "they would rather not be refunded",
    ]
repeat:
  true:
    ticket: [
      "I've contacted you about this before.", "This isn't my first message about it.", "I'm writing about this again!",
      "We already reported this last week.", "This is my third ticket on the matter.",
      "I'm following up on my earlier complaint.", "You've heard from me about this already.",
      "I raised this with support previously.", "My last email covered the same problem.",
      "Once more, I'm reporting this issue.", "I keep having to tell you about this.",
      "We've discussed this with your team.", "See my previous ticket about it.",
      "This is not the first time I've asked.", "I spoke to an agent about this yesterday.",
      "Here I am again with the same complaint.", "I'm chasing the case I opened earlier.",
      "As I told you before, this is happening.", "I've reached out several times about it.",
      "My earlier report on this got no reply.", "You never answered my first message about this.",
      "I'm no stranger to reporting this issue.", "Second time asking about this!", "I flagged this to you on Monday.",
      "We have an existing thread about it.", "I hate repeating myself to your support team.",
      "Your colleague took my original report on this.", "It's not news, I've told you already.",
      "I wrote in about this a while ago.", "Consider this a reminder of my prior request.",
    ]
    rule: [
      "the customer has contacted us about it before", "this is not their first contact",
      "the user is writing in again", "the issue was already reported by them", "an earlier ticket of theirs covers it",
      "the sender is following up", "we have heard from them about it", "the requester raised it previously",
      "it is a repeat contact", "the client has asked more than once", "prior contact on the matter exists",
      "the writer is chasing an earlier report", "they have already told support",
      "the person isn't a first-time reporter of it", "the message follows their previous complaint",
      "the customer has reached out repeatedly", "their case has a contact history",
      "the author spoke to us about it earlier", "they are back with the same complaint",
      "this is at least their second message", "the user flagged it in the past",
      "support has discussed it with them already", "their request is not a new one",
      "the sender has written about it before", "a previous inquiry came from them",
      "the client is repeating a request", "they have been in touch about it",
      "the ticket continues an existing conversation", "this isn't their initial report",
      "the customer brings it up once more",
    ]
  false:
    ticket: [
      "This is my first message about it.", "I haven't contacted you about this before.",
      "I'm reporting this for the first time!", "We never reported this until now.",
      "This is my only ticket on the matter.", "This isn't a follow-up.",
      "I've not raised this with support previously.", "No earlier email of mine covers this.",
      "I'm opening a brand new case.", "Until today I hadn't told you about this.",
      "We've never discussed this with your team.", "There's no previous ticket from me.",
      "I have never asked about it.", "I haven't spoken to any agent about this.", "Here is my initial report.",
      "I'm only now getting in touch.", "You're hearing this from me for the first time.",
      "I didn't reach out about it earlier.", "Consider this my first contact.", "I kept quiet about this until now.",
      "I'm new to contacting your support.", "First time asking about this!", "I'm just now flagging this to you.",
      "We have no existing thread about it.", "This is not a repeat request.", "Nobody on your team has heard from me.",
      "I've had no prior contact about this.", "Not once have I written in before.",
      "Today marks my first inquiry on this.",
    ]
    rule: [
      "this is the customer's first contact", "they have not contacted us before",
      "the user writes in for the first time", "the issue was never reported by them",
      "no earlier ticket of theirs exists", "the sender is not following up", "we haven't heard from them about it",
      "the requester did not raise it previously", "it is not a repeat contact",
      "the client is asking for the first time", "there is no prior contact", "the writer is making an initial report",
      "they had not told support until now", "the person is opening a fresh case",
      "no previous complaint precedes the message", "the customer has never reached out before",
      "their case has no contact history", "the author is only now speaking up", "they are new to contacting support",
      "this is their only message so far", "the user has just now flagged it",
      "support has yet to discuss it with them", "their request is a new one",
      "the sender hasn't written about it before", "it is their first inquiry", "the client isn't repeating a request",
      "they have never been in touch about it", "the ticket starts a new conversation",
      "this is their initial approach to us", "the customer raises it without earlier contact",
    ]
mobile:
  true:
    ticket: [
      "I'm on my phone.", "This happens on my smartphone.", "I'm using an iPhone.", "My device is an Android phone.",
      "Sent from my mobile!", "I'm not on a computer, but a phone.", "I use the app on my handset.",
      "We access it from our phones.", "I don't use a laptop, only my phone.", "I'm tapping this out on a phone.",
      "The problem shows on my phone screen.", "I'm in the mobile app.", "No desktop here, just a smartphone.",
      "I log in through my phone's browser.", "It's a Samsung Galaxy phone.", "I do everything from my mobile.",
      "Mobile user here!", "I've switched from my PC to my phone.", "The device in question is a phone.",
      "I installed it on my Pixel phone.", "This isn't the desktop version, it's mobile.",
      "I'm browsing by phone today.", "Without a computer, I rely on my phone.", "My smartphone is running your app.",
      "I opened it on my cellphone.", "I never use anything but my phone.", "For reference, the platform is mobile.",
      "I'm holding the affected phone right now.", "A phone is my only device.",
    ]
    rule: [
      "the customer is on a phone", "the device is a smartphone", "the user is on mobile", "they are not on a computer",
      "the sender uses a handset", "the issue occurs on a cell phone", "access is through the mobile app",
      "the requester is using an iPhone", "a phone is being used", "the client connects by smartphone",
      "the platform is mobile", "the writer uses a phone, not a laptop", "their device isn't a desktop computer",
      "the person browses on a phone", "the ticket was sent from a mobile", "the session runs on a phone",
      "they rely on a cellphone", "the author has an Android phone in use", "the hardware is a mobile phone",
      "a mobile user is writing", "they use a phone instead of a PC", "the app is running on their handset",
      "no computer is involved, only a phone", "the customer logs in from a smartphone",
      "the affected device is a phone", "the user is in a phone browser", "the report concerns the phone version",
      "they are on mobile rather than desktop", "the problem appears on a phone screen",
      "their smartphone is the device in use",
    ]
  false:
    ticket: [
      "I'm on my computer.", "This happens on my laptop.", "I'm using a MacBook.", "My device is a Windows PC.",
      "Sent from my desktop!", "I'm not on a phone, but a computer.", "I use the program on my workstation.",
      "We access it from our computers.", "My desktop machine is what I'm using.",
      "I don't use a phone, only my laptop.", "I'm typing this on a PC.", "The problem shows on my computer monitor.",
      "I'm in the desktop app.", "No smartphone here, just a desktop.", "I log in through my laptop's browser.",
      "It's a Dell tower computer.", "I do everything from my Mac.", "Desktop user here!",
      "I've switched from my phone to my PC.", "The device in question is a computer.",
      "I installed it on my Linux desktop.", "This isn't the mobile version, it's desktop.",
      "I'm browsing by laptop today.", "Without a phone, I rely on my computer.", "My ThinkPad is running your app.",
      "I opened it on my iMac.", "I never use anything but my computer.", "For reference, the platform is desktop.",
      "I'm sitting at the affected PC right now.", "A notebook computer is my only device.",
    ]
    rule: [
      "the customer is on a computer", "the device is a laptop", "the user is on desktop", "they are not on a phone",
      "the sender uses a workstation", "the issue occurs on a PC", "access is through the desktop app",
      "the requester is using a Mac", "a computer is being used", "the client connects by laptop",
      "the platform is not mobile", "the writer uses a laptop, not a phone", "their device isn't a smartphone",
      "the person browses on a computer", "the ticket was sent from a desktop", "the session runs on a PC",
      "they rely on a notebook computer", "the author has a Windows machine in use",
      "the hardware is a personal computer", "a desktop user is writing", "they use a PC instead of a phone",
      "the app is running on their laptop", "no phone is involved, only a computer",
      "the customer logs in from a workstation", "the affected device is a computer",
      "the user is in a desktop browser", "the report concerns the computer version",
      "they are on desktop rather than mobile", "the problem appears on a computer monitor",
      "their laptop is the device in use",
    ]
europe:
  true:
    ticket: [
      "I'm based in Europe.", "We're located in Germany.", "I live in France.", "Greetings from Spain!",
      "Our office is in Amsterdam.", "I'm in Europe, not the Americas.", "My region is the EU.",
      "I'm writing from Italy.", "We operate out of Stockholm.", "European customer here!",
      "I'm not in America, I'm in Poland.", "I moved from Canada to Ireland.", "We're on Central European Time.",
      "I'm currently in Vienna.", "Our company sits in Belgium.", "I reside on the European continent.",
      "My address is in Denmark.", "Europe is where you'll find me.", "We aren't in the Americas but in Europe.",
      "I'm connecting from Prague.", "This message comes from Norway.", "I no longer live in Brazil but Finland.",
      "For reference, my country is Greece.", "We're a team in Switzerland.", "I've never lived outside Europe.",
      "My location is Berlin, Germany.", "I'm over here in the UK.", "We're on the European side of the Atlantic.",
      "I haven't left Europe.",
    ]
    rule: [
      "the customer is in Europe", "the region is Europe", "the user lives in a European country",
      "they are not in the Americas", "the sender is based in the EU", "the requester resides in Europe",
      "the client operates out of Europe", "a European address is given", "the writer is in Europe, not America",
      "they are outside the Americas", "the person is on the European continent", "their country is part of Europe",
      "the account is located in Europe", "a European customer is writing", "the author connects from Europe",
      "their home region is Europe", "they are in Europe rather than the Americas", "the request originates in Europe",
      "the customer isn't outside Europe", "their office is in a European city",
      "the user falls under the European region", "the sender writes from within Europe",
      "they keep to a European time zone", "the client is situated somewhere in Europe",
      "their place of residence is Europe", "the case belongs to the European market",
      "the location is not in the Americas", "they are on the Atlantic's European side",
    ]
  false:
    ticket: [
      "I'm based in the Americas.", "We're located in Canada.", "I live in the United States.",
      "Greetings from Mexico!", "Our office is in Chicago.", "I'm in the Americas, not Europe.",
      "My region is North America.", "I'm writing from Brazil.", "We operate out of Buenos Aires.",
      "South American customer here!", "I'm not in Europe, I'm in Chile.", "I moved from Ireland to Canada.",
      "We're on US Pacific Time.", "I'm currently in New York.", "Our company sits in Colombia.",
      "I reside on the American continent.", "My address is in Texas.", "Latin America is where you'll find me.",
      "We aren't in Europe but in the Americas.", "I'm connecting from Toronto.", "This message comes from Costa Rica.",
      "I no longer live in Finland but Brazil.", "For reference, my country is Argentina.",
      "We're a team in California.", "I've never lived outside the Americas.", "My location is Seattle, USA.",
      "I'm over here in the States.", "We're on the American side of the Atlantic.", "I haven't left Central America.",
    ]
    rule: [
      "the customer is in the Americas", "the region is the Americas", "the user lives in an American country",
      "they are not in Europe", "the sender is based in the Americas", "the requester resides in the Americas",
      "the client operates out of the Americas", "an address in the Americas is given",
      "the writer is in America, not Europe", "they are outside Europe", "the person is on an American continent",
      "their country is part of the Americas", "the account is located in the Americas",
      "a customer in the Americas is writing", "the author connects from the Americas",
      "the Americas are their home region", "they are in America rather than Europe",
      "the request originates in the Americas", "the customer isn't anywhere in Europe",
      "their office is in an American city", "the user falls under the Americas region",
      "the sender writes from within the Americas", "they keep to an American time zone",
      "the client is situated somewhere in the Americas", "their place of residence is the Americas",
      "the case belongs to the Americas market", "they are on the Atlantic's American side",
    ]
