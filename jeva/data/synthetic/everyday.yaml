# Model-written. Within an entry, "|" parts the two opposite sides, and "," or "/" the alternatives of one.
# Every tenth quality, event and action is kept for validation, so add new ones at the end.

# Subjects: words for either side, and then sentences that only imply each side.
qualities:
  - "the soup, the coffee, the bath: hot, warm, boiling | cold, chilly, icy: I burnt my tongue on {}./Steam is rising from {}. | There is ice floating in {}./{} made me shiver."
  - "the shop, the bank, the library: open | closed, shut: {} is serving people now./You can walk into {} today. | {} has locked its doors for the night./Nobody can get into {} until Monday."
  - "the ticket, the jacket, the meal: expensive, costly, pricey | cheap, inexpensive, affordable: {} cost a fortune./I spent a month's pay on {}. | {} was a bargain./I paid next to nothing for {}."
  - "the floor, the kitchen, the towel: clean, spotless | dirty, filthy, stained: I just scrubbed {}./{} sparkles. | {} is covered in mud./There is grease all over {}."
  - "the bus, the flight, the report: late, delayed, overdue | punctual, on time, early: We waited two extra hours for {}./{} should have come long ago. | {} came exactly when promised./{} came ahead of schedule."
  - "the suitcase, the box, the sofa: heavy | light: It took three of us to lift {}./{} weighs a ton. | A child could carry {}./{} weighs almost nothing."
  - "the tank, the bottle, the bin: full | empty: {} is overflowing./Nothing more fits in {}. | There is nothing left in {}./{} has run dry."
  - "the street, the office, the hotel: noisy, loud | quiet, silent, peaceful: I can't hear myself think in {}. | You could hear a pin drop in {}."
  - "the exam, the puzzle, the job: difficult, hard, tough | easy, simple: Everyone struggled with {}./{} defeated me. | {} was a piece of cake./Anyone could do {}."
  - "the blade, the knife: sharp | blunt, dull: {} cuts like a razor. | {} won't even cut butter."
  - "the printer, the lift, the website: working, running, fine | broken, faulty, down: {} does its job without a hitch./They have repaired {}. | {} keeps crashing./{} is out of order."
  - "the shirt, the grass, the road: wet, damp, soaked | dry: {} is dripping./The rain drenched {}. | There is not a drop of water on {}."
  - "the bridge, the area, the ladder: safe, secure | dangerous, unsafe, risky: Nobody has ever been hurt on {}. | People get badly hurt on {}./{} is a death trap."
  - "the car, the laptop, the connection: fast, quick, speedy | slow, sluggish: {} goes like lightning. | {} takes forever./{} crawls."
  - "the room, the hall, the sky: bright, sunny, well lit | dark, dim, gloomy: Light floods {}. | {} is pitch black."
  - "the house, the parcel, the garden: big, large, huge | small, tiny, little: {} is the size of a football pitch. | {} would fit in a pocket."
  - "the phone, the building, the coat: new, modern | old, ancient, outdated: {} was made last week. | {} dates from fifty years ago."
  - "the patient, the child, my uncle: ill, sick, unwell | healthy, well, fit: {} has a high fever./{} is in bed with the flu. | {} has made a full recovery./{} has never felt better."
  - "the baby, the guard, the driver: asleep, sleeping | awake, alert: {} is snoring./{} has dozed off. | {} just got up./{} is up and about."
  - "the tide, the river: high | low: {} has risen over the wall. | {} has dropped to a trickle."
  - "the writer, the customer, the sender: angry, annoyed, irate, cross | calm, relaxed, friendly, polite: I am sick of your excuses!/This is outrageous./How dare you treat me like this!/You people are useless./I am livid./What a shambles, I have had enough! | No worries at all./Thank you for your kind help./Have a wonderful day./I really appreciate it./Many thanks, you are stars./That's fine by me, cheers."
  - "the writer, the speaker, the author: happy, glad, cheerful, delighted | sad, unhappy, miserable, upset: This is the best day of my life!/I can't stop smiling./I am over the moon. | I have been crying all day./My heart is broken./Everything feels hopeless."
  - "the buyer, the guest, the client: satisfied, pleased, content | dissatisfied, disappointed, displeased: Five stars, I would come again./It was all that I hoped for./Excellent service. | One star, never again./What a waste of money./Terrible service."
  - "the writer, the speaker, the caller: worried, afraid, anxious, nervous | confident, unworried, at ease: I dread what comes next./My hands are shaking./What if it all goes wrong? | I know it will go well./I have nothing to fear./We have got this."
  - "the message, the note, the reply: rude, impolite, offensive | polite, courteous, respectful: Shut up, you idiot./Get lost./Nobody asked you, fool. | Would you be so kind as to help?/Excuse me, may I trouble you?/With warm regards."
  - "the matter, the request, the task: urgent, pressing | able to wait, low priority: We need {} handled this minute./Drop everything for {}. | Deal with {} whenever you like./Next year is fine for {}."
  - "the review, the comment, the feedback: positive, favourable | negative, critical: I loved every minute./A masterpiece./Highly recommended. | I hated every minute./Dull and badly made./Avoid it."
  - "the speaker, the writer: tired, exhausted, sleepy | rested, energetic, fresh: I can barely keep my eyes open./I was up all night. | I slept for ten hours./I could run a marathon."
  - "the speaker, the guest: hungry, starving | full, well fed: I haven't eaten since yesterday./My stomach is rumbling. | I couldn't eat another bite."
  - "the speaker, the witness: sure, certain | unsure, doubtful, uncertain: I have no doubt about it./I would bet my life on it. | Maybe, I can't really say./It might be, who knows."
  - "the doctor, the manager, the line: busy, occupied | free, available: {} is booked all day. | {} has nothing scheduled."
  - "the family, the firm, the owner: rich, wealthy | poor, broke: {} has millions in the bank. | {} can't pay the rent."
  - "the station, the school, the beach: near, close, nearby | far, distant, remote: {} is just around the corner. | {} is six hours away."
  - "the film, the lecture, the book: interesting, exciting, gripping | boring, dull, tedious: {} kept me on the edge of my seat. | {} put me to sleep."
  - "the cake, the stew, the bread: tasty, delicious, good | disgusting, awful, bad: I asked for seconds of {}. | I spat {} out."
  - "the answer, the total, the address: correct, right, accurate | wrong, incorrect, mistaken: I checked {} and found no errors. | {} is full of errors."
  - "the bill, the invoice, the fine: paid, settled | unpaid, outstanding: The money for {} went through. | We still owe the money for {}."
  - "the work, the essay, the roof: finished, complete, done | unfinished, incomplete: We wrapped up {} yesterday. | There is a lot left to do on {}."
  - "the licence, the passport, the voucher: valid, current | expired, invalid: {} is good for another year. | {} ran out last month."
  - "the rope, the shelf: strong, sturdy | weak, flimsy: {} could hold an elephant. | {} snaps at a touch."
  - "parking, smoking, swimming: allowed, permitted, legal | forbidden, banned, prohibited: The rules welcome {}. | You will be fined for {}."
  - "the form, the course, the fee: required, mandatory, necessary | optional, voluntary, unnecessary: There is no way around {}. | You can skip {} if you like."
  - "the pupil, the director, the nurse: present, here | absent, away, missing: {} is sitting in the front row. | {} stayed at home today."
  - "the lamp, the heater, the radio: on, switched on | off, switched off: I left {} running. | I pulled the plug on {}."
  - "the painting, the signature, the watch: real, genuine, authentic | fake, forged, counterfeit: Experts vouched for {}. | {} turned out to be a copy."
  - "the milk, the fish, the fruit: fresh | stale, rotten, spoiled: {} came from the farm this morning. | {} is covered in mould."
  - "the pillow, the mattress: soft | hard, firm: I sank right into {}. | {} feels like a rock."
  - "the queue, the speech, the journey: long, lengthy | short, brief: {} went on for hours. | {} was over in a minute."
  - "the instructions sheet, the sign, the contract: clear, understandable | confusing, unclear, vague: I understood {} at once. | I can't make sense of {}."
  - "the file, the meeting: public | private, secret, confidential: Anyone may see {}. | Only two people may see {}."
  - "the square, the train, the cafe: crowded, packed | deserted, empty: There was no room to move in {}. | I was the only person in {}."
  - "the salesman, the tenant, the mayor: honest, truthful | dishonest, deceitful: {} always tells the truth. | {} lies to everyone."
  - "the neighbour, the teacher, the coach: kind, nice, gentle | cruel, mean, harsh: {} helps everyone. | {} bullies everyone."
  - "the dog, the plant, the spider: alive, living | dead: {} is thriving. | {} died last night."
  - "the advice, the tool, the guide: useful, helpful | useless, unhelpful, worthless: {} solved my problem. | {} got me nowhere."
  - "the desk, the bedroom: tidy, neat | messy, untidy, cluttered: Everything in {} has its place. | Things are strewn all over {}."
  - "the price, the demand, the temperature: rising, increasing, growing | falling, decreasing, dropping: {} has doubled./{} keeps going up. | {} has halved./{} keeps going down."
  - "the suspect, the accused: guilty | innocent: {} confessed to the crime. | {} was cleared of all charges."
  - "the gate, the safe, the window: locked | unlocked: You need a key to open {}. | Anyone can just open {}."
  - "the lake, the well: deep | shallow: You can't reach the bottom of {}. | {} only comes up to my ankles."

# Pairs with no sentences of their own, said of any of `things`.
opposites: [
  wide | narrow, thick | thin, tall | short, rough | smooth, tight | loose, sweet | bitter, straight | crooked,
  common | rare, beautiful | ugly, comfortable | uncomfortable, reliable | unreliable, possible | impossible,
  visible | hidden, stable | unstable, better | worse, permanent | temporary, fair | unfair, important | trivial,
  active | inactive, normal | strange, familiar | unknown, complex | simple, harmful | harmless, perfect | flawed,
  popular | unpopular, successful | unsuccessful, inside | outside, upstairs | downstairs, first | last, same | different,
  natural | artificial, local | foreign, formal | casual, manual | automatic, online | offline, intact | damaged,
  flexible | rigid, efficient | wasteful, relevant | irrelevant, pleasant | unpleasant, major | minor, ready | unprepared,
  modest | lavish, raw | cooked, solid | hollow, plain | fancy, lost | found, suitable | unsuitable, included | excluded,
  enabled | disabled, connected | disconnected, sufficient | lacking, superb | dreadful, mild | severe, frequent | infrequent,
]
# The first words of the pairs with nothing between their sides: what is not open is closed.
either_or: [
  open, working, asleep, correct, paid, finished, valid, allowed, required, present, "on", real, alive, guilty, locked, busy,
  possible, visible, permanent, active, inside, same, online, intact, included, enabled, connected, relevant, ready, sufficient,
]
things: [
  the item, the plan, the device, the table, the route, the model, the sample, the design, the package, the cable, the offer,
  the picture, the machine, the result, the chair, the system, the method, the product, the service, the setting, the fabric,
]

# Subjects: for either side, verbs in their plain and past forms.
events:
  - "the team, our side, the champion: win the match>won the match | lose the match>lost the match"
  - "the student, my sister: pass the test>passed the test | fail the test>failed the test, flunk the test>flunked the test"
  - "the board, the council: approve the plan>approved the plan, accept the plan>accepted the plan | reject the plan>rejected the plan, turn the plan down>turned the plan down"
  - "the guest, the courier: arrive>arrived, show up>showed up | stay away>stayed away"
  - "the clerk, my father: remember the date>remembered the date | forget the date>forgot the date"
  - "the company, the dealer: buy the land>bought the land, purchase the land>purchased the land | sell the land>sold the land"
  - "the boss, the studio: hire him>hired him, employ him>employed him | fire him>fired him, dismiss him>dismissed him"
  - "the engine, the music: start>started, begin>began | stop>stopped, end>ended"
  - "the critic, my friend: like the show>liked the show, enjoy the show>enjoyed the show, love the show>loved the show | hate the show>hated the show, dislike the show>disliked the show"
  - "the archer, the striker: hit the target>hit the target | miss the target>missed the target"
  - "the union, the partner: agree>agreed, consent>consented | disagree>disagreed, refuse>refused, object>objected"
  - "the profit, the rent: rise>rose, increase>increased, go up>went up | fall>fell, decrease>decreased, go down>went down"
  - "the traveller, my aunt: catch the ferry>caught the ferry | miss the ferry>missed the ferry"
  - "the boy, the tourist: find the wallet>found the wallet | lose the wallet>lost the wallet"
  - "the plumber, the lodger: fix the tap>fixed the tap, repair the tap>repaired the tap | break the tap>broke the tap"
  - "the minister, the thief: admit it>admitted it, confess>confessed | deny it>denied it"
  - "the experiment, the launch: succeed>succeeded, work>worked | fail>failed, go wrong>went wrong"
  - "the visitor, the cat: stay>stayed, remain>remained | leave>left, go away>went away"
  - "the situation, her health: improve>improved, get better>got better | worsen>worsened, get worse>got worse"
  - "the pond, the butter: freeze>froze | melt>melted, thaw>thawed"
  - "the editor, the admin: add the page>added the page | remove the page>removed the page, erase the page>erased the page"
  - "the judge, the landlord: allow it>allowed it, permit it>permitted it | forbid it>forbade it, ban it>banned it"
  - "the supplier, the builder: keep the promise>kept the promise | break the promise>broke the promise"
  - "the coach, the press: praise her>praised her | criticise her>criticised her, blame her>blamed her"
  - "the couple, the club: save money>saved money | waste money>wasted money"
  - "the senator, the paper: support the law>supported the law, back the law>backed the law | oppose the law>opposed the law"
  - "the officer, the helpdesk: answer the letter>answered the letter, reply>replied | ignore the letter>ignored the letter"
  - "the member, the player: join the club>joined the club | quit the club>quit the club"
  - "the soldier, the dog: obey the order>obeyed the order | disobey the order>disobeyed the order"
  - "the boat, the log: float>floated | sink>sank"

# What someone may ask for, and what stays so if it is not done.
actions: [
  erase my history, switch my tariff, replace the battery, forward my post, trim the hedge, paint the door, print the photos,
  charge my card, deactivate my profile, install the update, return the goods, reschedule my visit, end my contract, wash the car,
  terminate the lease, sell my shares, unlock the phone, downgrade my package, translate the letter, empty the folder,
  disconnect the line, rename the channel, reserve the table, transfer my balance, shorten the sleeves, stop my newsletter,
  suspend my membership, wipe the disk, lower the volume, sign the papers, open the crate, drop my booking, shut the branch,
]
keeping: ["Do not {action}", "Keep {object} unchanged", "Leave {object} alone", "Make no change to {object}", "Let {object} stay as before", "Keep {object}"]
wanted: [
  "Please {}.", "Can you {}?", "I have decided: {}.", "Do {}, please.", "We want you to {}.", "Just {}.", "Remember to {}.",
  "Do not hesitate to {}.", "You have my permission to {}.", "I expect you to {}.", "It would be great if you could {}.",
  "Make certain that you {}.", "I hope you will {}.", "I insist that you {}.", "My advice is to {}.", "Now {}.",
]
unwanted: [
  "Please don't {}.", "Do not {}.", "I have decided: do not {}.", "Whatever happens, never {}.", "We do not want you to {}.",
  "Just don't {}.", "Remember not to {}.", "You may not {}.", "You do not have my permission to {}.", "I expect you not to {}.",
  "It would be great if you did not {}.", "Make certain that you never {}.", "I hope you will not {}.",
  "I insist that you do not {}.", "My advice is not to {}.", "Under no circumstances {}.", "I refuse to let you {}.",
]
wishes:  # a question, and its opposite
  - "Should I {}? | Should I not {}?"
  - "Does the writer want us to {}? | Does the writer want us not to {}?"
  - "Do they wish us to {}? | Do they wish us never to {}?"
  - "Are we supposed to {}? | Are we supposed not to {}?"
  - "Is it OK to {}? | Is it a mistake to {}?"
  - "Did they say to {}? | Did they say not to {}?"
  - "Is the instruction to {}? | Is the instruction not to {}?"
  - "May we {}? | Are we forbidden to {}?"
  - "Would they like us to {}? | Would they prefer us not to {}?"
choosing: ["What should be done?", "What do they want?", "Which is it?", "Which one applies?", "What is being said?"]

is: ["{s} is {w}.", "{s} was {w}.", "{s} seems {w}.", "{s} is really {w}.", "I found {s} {w}.", "Honestly, {s} is quite {w}.",
     "As far as I can tell, {s} is {w}.", "They told me that {s} is very {w} today.", "{s} turned out to be {w}."]
is_not: ["{s} is not {w}.", "{s} isn't {w}.", "{s} wasn't {w} at all.", "{s} is no longer {w}.", "{s} is far from {w}.",
         "I don't think {s} is {w}.", "{s} is never {w}."]
is_it: ["Is {s} {w}?", "Is {s} {w}?", "Was {s} {w}?", "Does {s} seem {w}?", "Would you call {s} {w}?", "{s} is {w}.",
        "Can we say that {s} is {w}?", "Does the text say that {s} is {w}?"]
is_it_not: ["Is {s} not {w}?", "Is it untrue that {s} is {w}?", "{s} is not {w}.", "Is {s} anything but {w}?"]
did: ["{s} {past}.", "{s} {past} yesterday.", "In the end {s} {past}.", "I heard that {s} {past}.", "As expected, {s} {past} last week."]
did_not: ["{s} did not {verb}.", "{s} didn't {verb} after all.", "{s} never {past}.", "It is not true that {s} {past}."]
did_it: ["Did {s} {verb}?", "Did {s} {verb}?", "Is it the case that {s} {past}?", "{s} {past}.", "Does it say that {s} {past}?"]
did_it_not: ["Did {s} not {verb}?", "Is it untrue that {s} {past}?", "{s} did not {verb}."]
