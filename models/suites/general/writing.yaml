description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: writing, skill: text}
items:
  - id: writing-01
    subcategory: editing
    difficulty: easy
    prompt: |-
      Cut this to at most 20 words, keeping the day, the time and the room. Reply with the new text alone.

      "I am writing to you all today in order to let you know that, due to the fact that a number of people are away,
      the budget meeting has now been moved, and will instead be taking place on Friday at 14:30 in room 12."
    checks:
      - {check: length, min: 5, max: 20}
      - {check: phrases, all: [Friday, room 12], any: ["14:30", "2:30"]}
    reference: The budget meeting has moved to Friday at 14:30 in room 12, as several people are away.
    criteria: [Keeps the three facts, Has no filler]
  - id: writing-02
    subcategory: proofreading
    difficulty: easy
    prompt: |-
      Correct the spelling and grammar, change nothing else, and reply with the sentence alone.

      Their going to recieve the parcel tomorow, but it's label is missing.
    check: exact
    answer: ["They're going to receive the parcel tomorrow, but its label is missing.", "They’re going to receive the parcel tomorrow, but its label is missing.", "They are going to receive the parcel tomorrow, but its label is missing."]
    reference: They're going to receive the parcel tomorrow, but its label is missing.
    criteria: [Fixes all four mistakes, Changes nothing else]
    _wrong: They're going to receive the parcel tomorrow, but it's label is missing.
  - id: writing-03
    subcategory: technical
    difficulty: medium
    prompt: Explain what a database index is and what it costs, in 60 to 90 words of plain prose, for a new programmer.
    checks:
      - {check: length, min: 60, max: 90}
      - {check: phrases, all: [index*], any: [write, writes, writing, insert*, updat*]}
    reference: An index is a sorted copy of one or more columns, with pointers back to the rows. Like the index of a book, it lets the database jump to what you want instead of reading every row, so searches on those columns become much faster. It is not free. It takes disk space, and every insert, update or delete must change the index too, which slows writes. So add indexes only for the queries that you run often.
    criteria: [Is accurate, Names the cost in space and in writes, Keeps to the length]
  - id: writing-04
    subcategory: commit_message
    difficulty: medium
    skill: code
    prompt: |-
      Write a git commit message for this change: uploads now retry three times, because the storage service drops
      about one connection in a hundred. Use a subject of at most 50 characters with no full stop at its end, a blank
      line, and a body that says why. Reply with the message alone, not in a code block.
    check: regex
    pattern: '^[^\n`]{8,49}[^.\n]\n\n(?is:.*(drop|connection))'
    reference: |-
      Retry uploads up to three times

      The storage service drops about one connection in a hundred, which
      failed the whole upload.
    criteria: [Has an imperative subject, The body gives the reason]
    _wrong: Added retries to uploads because the storage service drops about one connection in a hundred.
  - id: writing-05
    subcategory: plain_style
    difficulty: medium
    prompt: Write 40 to 70 words that advertise a steel water bottle which holds 750 ml and keeps drinks cold for 24 hours. Give both figures. Do not use the words perfect, ultimate, stay, hydrated, adventure, sleek or premium.
    checks:
      - {check: phrases, all: ["750*", "24*"], none: [perfect, ultimate, stay, hydrated, adventure, sleek, premium]}
      - {check: length, min: 40, max: 70}
    reference: Fill it at breakfast and the water is still cold at breakfast tomorrow. This steel bottle holds 750 ml and keeps drinks cold for 24 hours, in a hot car or at the bottom of a school bag. Buy one, and stop paying for plastic.
    criteria: [Avoids the banned words, Invents no specifications, Sounds natural]
    _wrong: Stay hydrated with the ultimate 750 ml bottle, cold for 24 hours.
  - id: writing-06
    subcategory: tone
    difficulty: medium
    prompt: |-
      Rewrite this as a calm, polite message to a supplier. Keep the order number and the deadline, and reply with the
      message alone.

      "Order 5528 is late AGAIN. Your useless team has ruined our week. Deliver by 9 June or we're done with you."
    check: phrases
    all: ["5528"]
    any: [9 June, June 9, 9th June, June 9th, 9th of June]
    none: [useless, ruined, done with you]
    reference: Order 5528 has not arrived, and this second delay has disrupted our week. Please deliver it by 9 June. If that is not possible, we will have to look for another supplier. Could you confirm the date today?
    criteria: [Is polite and still firm, Keeps the consequence]
    _wrong: Please deliver our order soon. Thank you.
  - id: writing-07
    subcategory: creative
    difficulty: medium
    prompt: Write a five-line poem about the sea whose lines begin with the letters S, H, O, R and E, in that order. Reply with the poem alone, with no title.
    check: regex
    pattern: '^\W*S[^\n]{8,}\n\W*H[^\n]{8,}\n\W*O[^\n]{8,}\n\W*R[^\n]{8,}\n\W*E[^\n]{8,}$'
    reference: |-
      Salt dries white on the harbour wall,
      Herring boats lean on the mud,
      Out past the bar the tide has turned,
      Rope by rope they wake and rise,
      Evening floats them home.
    criteria: [Spells SHORE, Has concrete images]
  - id: writing-08
    subcategory: creative
    difficulty: hard
    prompt: Describe a rainy day in 20 to 40 words without using the letter "e" at all. Reply with the description alone.
    check: regex
    pattern: '^([^eE\s]+\s+){19,39}[^eE\s]+$'
    reference: Rain taps on my window all morning. Dark clouds hang low, cars hiss along a shiny road, and a soggy dog trots past, looking for a warm, dry spot.
    criteria: [Has no letter e, Reads naturally]
    _wrong: Rain taps on my window all morning. Dark clouds hang low, cars hiss along the road, and a soggy dog trots past, looking for a warm, dry spot.
  - id: writing-09
    subcategory: summary
    difficulty: medium
    skill: document
    prompt: |-
      Summarise this in one sentence of at most 30 words, with the cause and the length of the outage.

      At 09:12 the checkout began to fail. The team first suspected the morning's release and rolled it back, to no
      effect. At 09:40 an engineer saw that the payment gateway's certificate had expired overnight. It was renewed,
      and checkout worked again at 09:59, after 47 minutes. No data was lost.
    checks:
      - {check: phrases, all: [certificate, "47*"]}
      - {check: length, min: 8, max: 30}
    reference: Checkout failed for 47 minutes because the payment gateway's certificate had expired, and it recovered with no loss of data once that was renewed.
    criteria: [Blames the certificate and not the release, Is one sentence]
    _wrong: Checkout failed this morning because of a bad release, which the team rolled back.
  - id: writing-10
    subcategory: email
    difficulty: easy
    prompt: Write an email that declines an invitation to speak on 3 May and offers a talk in October. Begin with a line that starts "Subject:", and use at most 100 words.
    checks:
      - {check: regex, pattern: '^\W*Subject:(?s:.*)October'}
      - {check: length, min: 25, max: 100}
    reference: |-
      Subject: Your invitation for 3 May

      Thank you for inviting me to speak. I am sorry that I cannot come on 3 May. I would be glad to give a talk in October, if you have a date free then.

      Best wishes
    criteria: [Declines clearly, Makes the offer, Is warm and short]
  - id: writing-11
    subcategory: editing
    difficulty: easy
    prompt: 'Put this in the active voice, and reply with the sentence alone: "The bridge was inspected by two engineers on Monday."'
    check: exact
    answer: [Two engineers inspected the bridge on Monday., "On Monday, two engineers inspected the bridge."]
    ignore_case: true
    ignore_punctuation: true
    reference: Two engineers inspected the bridge on Monday.
    criteria: [Keeps the tense and the meaning]
  - id: writing-12
    subcategory: documentation
    difficulty: medium
    skill: code
    prompt: |-
      Write a Google-style docstring for this function, with the sections Args, Returns and Raises.

      def share(part, whole, digits=1):
          if whole == 0:
              raise ZeroDivisionError("whole is 0")
          return round(100 * part / whole, digits)
    check: regex
    pattern: '(?s)Args:.*part.*whole.*digits.*Returns:.*(?i:percent).*Raises:.*ZeroDivisionError'
    reference: |-
      """Gives one amount as a percentage of another.

      Args:
          part: The amount to express.
          whole: The amount that stands for 100.
          digits: Decimal places to keep. Defaults to 1.

      Returns:
          The rounded percentage.

      Raises:
          ZeroDivisionError: If whole is 0.
      """
    criteria: [Says that the result is a percentage, Covers every argument and the default]
  - id: writing-13
    subcategory: translation
    difficulty: medium
    prompt: 'Translate this into Spanish, leaving the placeholders in braces exactly as they are. Reply with the translation alone: "Hello {name}, you have {count} new messages."'
    check: regex
    pattern: '^\W*Hola\W+\{name\}.*\{count\} (mensajes nuevos|nuevos mensajes)\W*$'
    reference: Hola, {name}, tienes {count} mensajes nuevos.
    criteria: [Keeps both placeholders, Is natural Spanish]
    _wrong: Hola {nombre}, tienes {cantidad} mensajes nuevos.
  - id: writing-14
    subcategory: revision
    difficulty: hard
    skill: conversation
    prompt: Write a two-sentence notice that the pool is closed on Tuesday for cleaning. Never use an exclamation mark in this conversation.
    follow_ups:
      - It is Wednesday, in fact. Also add that the sauna stays open.
      - Now make it cheerful and fit for children. Reply with the notice alone.
    max_tokens: 256
    check: regex
    pattern: '(?i)^[^!]*(Wednesday[^!]*sauna|sauna[^!]*Wednesday)[^!]*$'
    reference: Our pool is having a big bubbly bath on Wednesday, so it will be closed for the day. The cosy sauna stays open, and we will splash with you again soon.
    criteria: [Keeps the correction and the addition, Still has no exclamation mark]
    _wrong: The pool is having a bath on Wednesday! The sauna stays open!
  - id: writing-15
    subcategory: argument
    difficulty: hard
    prompt: Argue for replacing a town's parking spaces with trees in exactly three paragraphs, with no title. The second must begin "The strongest objection" and state it fairly. The last must end with a question.
    check: regex
    pattern: '^[^\n]{40,}\n\n\W*The strongest objection[^\n]{30,}\n\n[^\n]{30,}\?\W*$'
    reference: |-
      A parking space serves one driver at a time. A tree in its place shades the pavement, soaks up storm water and makes the street a place where people linger and spend.

      The strongest objection is that some people cannot do without a car. Disabled visitors and those from villages with no bus would lose most, and shopkeepers fear losing them.

      So keep spaces for those who need them, and plant the rest one street at a time, counting the trade as we go. If the first street thrives, why stop there?
    criteria: [States the objection fairly, Answers it, Has the shape that was asked for]
