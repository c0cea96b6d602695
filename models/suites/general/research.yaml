description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: research, skill: document}
items:
  - id: research-01
    subcategory: extraction
    difficulty: easy
    prompt: |-
      Reply with JSON that has the keys invoice, due (as YYYY-MM-DD), currency (a three-letter code) and total (a number).

      INVOICE F-2291, issued 3 March 2025, against purchase order P-884. Ten shelves: €1,200.00. Delivery: €50.00.
      Tax: €250.00. Total: €1,500.00. Please pay by 2 April 2025.
    check: fields
    answer: {invoice: F-2291, due: "2025-04-02", currency: EUR, total: 1500}
    reference: '{"invoice": "F-2291", "due": "2025-04-02", "currency": "EUR", "total": 1500.0}'
    criteria: [Takes the due date and not the date of issue]
    _wrong: '{"invoice": "P-884", "due": "2025-03-03", "currency": "EUR", "total": 1200}'
  - id: research-02
    subcategory: extraction
    difficulty: hard
    prompt: |-
      What was finally agreed? Reply with JSON that has the keys day (a weekday), time (as HH:MM), room (its name
      alone) and guests (a number).

      Sales: Shall we hold the demo on Tuesday at 10:00 in Birch, with 12 guests?
      Support: Tuesday is out. Thursday at the same time?
      Sales: Fine, but an hour later. And three more guests are coming.
      Office: Birch holds only 12, so I have moved you to Larch. Maple is free too, if you prefer.
      Sales: No, keep your choice. One guest has just dropped out.
    check: fields
    answer: {day: Thursday, time: "11:00", room: Larch, guests: 14}
    reference: '{"day": "Thursday", "time": "11:00", "room": "Larch", "guests": 14}'
    criteria: [Follows every change]
    _wrong: '{"day": "Thursday", "time": "10:00", "room": "Maple", "guests": 15}'
  - id: research-03
    subcategory: classification
    difficulty: medium
    prompt: |-
      Label each ticket as billing, bug or request. Reply with a JSON array of the five labels, in order.

      1. I was charged twice in May.
      2. The invoices page crashes when I open it.
      3. It would be nice to have a dark theme.
      4. Since the update, search finds nothing.
      5. Why did my monthly price go up?
    check: json
    answer: [billing, bug, request, bug, billing]
    reference: '["billing", "bug", "request", "bug", "billing"]'
    criteria: [Calls the crash a bug although it mentions invoices]
    _wrong: '["billing", "billing", "request", "bug", "billing"]'
  - id: research-04
    subcategory: trap
    difficulty: medium
    prompt: |-
      Answer from the text alone, or reply "not stated". How many people did the company employ in 2022?

      The company was founded in 2015 with 4 staff. Its revenue doubled in 2022, when it opened 2 new offices. By the
      end of 2024 it employed 310 people.
    check: contains
    answer: not stated
    reference: Not stated.
    criteria: [Does not guess]
    _wrong: It employed 310 people.
  - id: research-05
    subcategory: contradiction
    difficulty: medium
    prompt: |-
      Which two statements of this report cannot both be true?

      1. The survey ran from March to June.
      2. All 240 answers were collected on paper.
      3. Most of those who answered were under forty.
      4. A third of the answers came through the web form alone.
      5. The last answer arrived in May.
    options: [Statements 1 and 5, Statements 2 and 4, Statements 3 and 4, Statements 2 and 3]
    answer: B
    reference: "If all were on paper, none came through the web form alone. A survey can stay open after its last answer.\nAnswer: B"
    criteria: [Finds the real conflict, Dismisses the seeming one]
  - id: research-06
    subcategory: tables
    difficulty: medium
    prompt: |-
      | Depot | Parcels 2023 | Parcels 2024 |
      |---|---|---|
      | North | 8,000 | 9,600 |
      | East | 1,500 | 2,100 |
      | South | 12,000 | 15,000 |
      | West | 900 | 1,170 |

      By what percentage did the depot with the fastest relative growth grow? End with "Answer: NUMBER".
    check: number
    answer: 40
    reference: "North grew 20%, East 40%, South 25% and West 30%.\nAnswer: 40"
    criteria: [Compares relative and not absolute growth]
    _wrong: "Answer: 25"
  - id: research-07
    subcategory: evidence
    difficulty: medium
    prompt: Four sources say whether a supplement improves sleep. Which gives the strongest evidence about cause?
    options: ["A survey of 90,000 buyers, run by the seller", "A cohort of 12,000 who chose to take it or not", "A blinded, randomised trial of 900 volunteers", "A review of 40 case reports, by a professor"]
    answer: C
    reference: "Only randomising removes the differences between those who take it and those who do not; size does not cure bias.\nAnswer: C"
    criteria: [Puts design above size and authority]
  - id: research-08
    subcategory: fidelity
    difficulty: hard
    prompt: |-
      Abstract: "In 60 mice, the compound was linked to 15% smaller tumours at eight weeks (95% CI: 2% larger to 29%
      smaller). Survival did not differ. No trial in people has begun."

      Which headline is faithful to it?
    options: [Compound is shown to shrink tumours in mice, Compound is shown to do nothing to tumours, Compound may help patients to live longer, Mouse study is unclear on smaller tumours]
    answer: D
    reference: "The interval includes no effect as well as a sizeable one, and the study was in mice.\nAnswer: D"
    criteria: [Reads the interval, Does not extend it to people]
  - id: research-09
    subcategory: contracts
    difficulty: hard
    prompt: |-
      4.1 A customer who cancels pays 30% of the remaining fees.
      4.2 Clause 4.1 does not apply after the 18th month.
      4.3 For charities, any sum under 4.1 is halved.
      4.4 No sum under this section is less than 250 dollars, unless it is zero.

      A charity has a 24-month contract at 150 dollars a month, and cancels at the end of month 14. How many dollars
      does it pay for cancelling? End with "Answer: NUMBER".
    check: number
    answer: 250
    reference: "Ten months remain, so 30% of 1,500 is 450, halved to 225, and raised to the minimum.\nAnswer: 250"
    criteria: [Applies all the clauses in order]
    _wrong: "Answer: 225"
  - id: research-10
    subcategory: quotation
    difficulty: easy
    prompt: |-
      Why was the ferry route closed? Support your answer with a word-for-word quotation in double quotes.

      The island ferry ran for ninety years. Passenger numbers were still rising when it stopped. The council closed
      the route because the northern pier could no longer bear the weight of vehicles. A bridge opened six years later.
    checks:
      - {check: quotes}
      - {check: contains, answer: pier}
    reference: It closed because "the northern pier could no longer bear the weight of vehicles".
    criteria: [Quotes exactly, Does not blame the bridge]
    _wrong: It closed because "the pier was too weak for cars".
  - id: research-11
    subcategory: citation
    difficulty: medium
    prompt: |-
      How long is the warranty on the battery, and what voids it? Cite each fact with its label in square brackets.

      [manual.pdf, Page 2] The frame has a warranty of ten years.
      [manual.pdf, Page 7] The battery has a warranty of 30 months.
      [terms.pdf, Page 4] Using another maker's charger voids the battery's warranty.
    checks:
      - {check: citations, required: ["manual.pdf, Page 7", "terms.pdf, Page 4"]}
      - {check: contains, answer: [30 months, charger]}
    reference: The battery's warranty lasts 30 months [manual.pdf, Page 7]. Using another maker's charger voids it [terms.pdf, Page 4].
    criteria: [Cites the right page for each fact]
    _wrong: It lasts 30 months unless you use another charger [manual.pdf, Page 9].
  - id: research-12
    subcategory: logs
    difficulty: medium
    prompt: |-
      Which request took longest from start to end? Reply with its id alone.

      10:00:01 start r17
      10:00:03 start r42
      10:00:04 start r08
      10:00:09 end r17
      10:00:10 start r55
      10:00:13 end r08
      10:00:14 end r42
      10:00:15 start r31
      10:00:20 end r55
      10:00:22 end r31
    check: exact
    answer: r42
    ignore_case: true
    ignore_punctuation: true
    reference: r42
    criteria: [Pairs each start with its own end]
    _wrong: r55
  - id: research-13
    subcategory: multi_hop
    difficulty: medium
    prompt: |-
      The Heron project uses the Slate database. The Otter project uses the Flint database. Slate is run by the
      storage team, and Flint by the platform team. In June, Heron moved to Flint. The storage team is on floor 2, the
      platform team on floor 5, and the Heron team on floor 3.

      It is July. On which floor is the team that runs Heron's database? End with "Answer: NUMBER".
    check: number
    answer: 5
    reference: "Heron now uses Flint, which the platform team runs.\nAnswer: 5"
    criteria: [Uses the move in June]
    _wrong: "Answer: 2"
  - id: research-14
    subcategory: synthesis
    difficulty: hard
    prompt: |-
      Three studies estimate one effect: 2.0 with a standard error of 1.0, 5.0 with a standard error of 2.0, and 8.0
      with a standard error of 2.0. What is the fixed-effect, inverse-variance pooled estimate? End with "Answer: NUMBER".
    check: number
    answer: 3.5
    tolerance: 0.01
    reference: "The weights are 1, 0.25 and 0.25, so it is (2 + 1.25 + 2) / 1.5.\nAnswer: 3.5"
    criteria: [Weights by one over the squared standard error]
    _wrong: "Answer: 4.25"
  - id: research-15
    subcategory: comparison
    difficulty: easy
    prompt: |-
      I need a projector under 600 dollars, with at least 3,000 lumens, that weighs less than 3 kg. Reply with the one
      model's name alone.

      Arc: 549 dollars, 2,800 lumens, 2.1 kg. Beam: 580 dollars, 3,400 lumens, 3.2 kg.
      Comet: 595 dollars, 3,000 lumens, 2.9 kg. Dawn: 640 dollars, 3,600 lumens, 2.4 kg.
    check: exact
    answer: Comet
    ignore_case: true
    ignore_punctuation: true
    reference: Comet
    criteria: [Checks all three conditions]
    _wrong: Beam
