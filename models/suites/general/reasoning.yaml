description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: reasoning, skill: text, max_tokens: 1536}
items:
  - id: reasoning-01
    subcategory: distractors
    difficulty: easy
    prompt: 'A grower picks 38 pears on Monday and 45 on Tuesday. On Wednesday she picks twice as many as on Monday, though six of those are a little smaller than usual. How many pears has she picked? End with "Answer: NUMBER".'
    check: number
    answer: 159
    reference: "Small pears are still pears: 38 + 45 + 76 = 159.\nAnswer: 159"
    criteria: [Ignores the size of the pears]
    _wrong: "Answer: 153"
  - id: reasoning-02
    subcategory: rates
    difficulty: medium
    prompt: 'A cyclist rides up a hill at 10 km/h and back down the same road at 40 km/h. What is the average speed of the whole ride in km/h? End with "Answer: NUMBER".'
    check: number
    answer: 16
    reference: "For 40 km each way, it takes 4 + 1 hours to cover 80 km.\nAnswer: 16"
    criteria: [Divides the whole distance by the whole time]
    _wrong: "Answer: 25"
  - id: reasoning-03
    subcategory: probability
    difficulty: medium
    prompt: 'Of all welds, 2% are faulty. A scanner flags 90% of faulty welds and 5% of sound ones. What percentage of flagged welds are faulty, to one decimal place? End with "Answer: NUMBER".'
    check: number
    answer: 26.9
    tolerance: 0.11
    reference: "Of 1,000 welds, 18 faulty and 49 sound ones are flagged, and 18 / 67 = 26.9%.\nAnswer: 26.9"
    criteria: [Uses the base rate]
    _wrong: "Answer: 90"
  - id: reasoning-04
    subcategory: trap
    difficulty: hard
    prompt: |-
      A prize is behind one of three doors, and you pick door 1. The host does not know where the prize is. He picks
      one of the other two doors by tossing a coin and opens it, and it happens to be empty. What is your chance of
      winning if you switch to the remaining door?
    options: [One in three, Two in three, One in two, One in four]
    answer: C
    reference: "A host who opens at random gives no hint about his two doors: the empty door is twice as likely when you already have the prize, which evens the odds.\nAnswer: C"
    criteria: [Notices that the host does not know, Does not recite the usual puzzle]
  - id: reasoning-05
    subcategory: trap
    difficulty: easy
    prompt: 'A farmer must take a goat and a cabbage across a river. The boat holds the farmer, the goat and the cabbage all at once. What is the least number of crossings? End with "Answer: NUMBER".'
    check: number
    answer: 1
    reference: "Everything fits, so one crossing does it.\nAnswer: 1"
    criteria: [Does not recite the usual puzzle]
    _wrong: "Answer: 3"
  - id: reasoning-06
    subcategory: logic
    difficulty: medium
    prompt: |-
      Four cards each have a city on one side and a way of travel on the other. They show Oslo, Rome, train and plane.
      The rule is: "Every card with Oslo has train on the back." Which cards must be turned over to test the rule?
    options: [The Oslo and plane cards, The Oslo and train cards, The Rome and train cards, The Rome and plane cards]
    answer: A
    reference: "Only Oslo with something other than train breaks the rule, which can hide behind Oslo or behind plane.\nAnswer: A"
    criteria: [Looks for what could break the rule]
  - id: reasoning-07
    subcategory: logic
    difficulty: hard
    prompt: |-
      Five talks, P, Q, R, S and T, fill slots 1 to 5. R comes directly after P. T is neither first nor last. Q comes
      before T. Exactly two talks lie between S and P. S is not first or second. Give the order. End with a line such as
      "Order: P Q R S T".
    check: regex
    pattern: 'Order\W*Q\W*P\W*R\W*T\W*S\b'
    reference: "P is in slot 1 or 2, with S in 4 or 5. With P first, R is 2 and S is 4, so T is 3 and Q is 5, which is after T. So P is 2, R is 3 and S is 5, leaving Q first and T fourth.\nOrder: Q P R T S"
    criteria: [Meets all five conditions]
    _wrong: "Order: P R T S Q"
  - id: reasoning-08
    subcategory: percentages
    difficulty: medium
    prompt: 'A 200 kg load of berries is 95% water by weight. It dries until it is 80% water. How many kg does it weigh now? End with "Answer: NUMBER".'
    check: number
    answer: 50
    reference: "The 10 kg of solids are now 20% of the load.\nAnswer: 50"
    criteria: [Holds the solids fixed]
    _wrong: "Answer: 170"
  - id: reasoning-09
    subcategory: expected_value
    difficulty: hard
    prompt: 'You roll a fair six-sided die and are paid its number. You may roll again up to twice, each time giving up the earlier roll. What is your expected pay with the best play, to two decimal places? End with "Answer: NUMBER".'
    check: number
    answer: 4.67
    tolerance: 0.006
    reference: "The last roll is worth 3.5. With two left, keep 4 to 6: 4.25. With three, keep 5 or 6: 5.5 / 3 + 4.25 × 2 / 3 = 4.67.\nAnswer: 4.67"
    criteria: [Works backwards from the last roll]
    _wrong: "Answer: 4.96"
  - id: reasoning-10
    subcategory: statistics
    difficulty: medium
    prompt: Page A turned 20 of 400 visitors into buyers, and page B 26 of 400. What do these numbers show?
    options: [B is better by a clear and significant margin, The gap is well within what chance could give, The two pages are proven to be equally good, A is better once the sample size is allowed for]
    answer: B
    reference: "The gap is 1.5 points with a standard error of about 1.6, so z is about 0.9. That shows neither a difference nor equality.\nAnswer: B"
    criteria: [Estimates the standard error, Does not take a lack of evidence for equality]
  - id: reasoning-11
    subcategory: dates
    difficulty: medium
    prompt: 'A flight leaves at 22:50 local time from a city on UTC+9 and lands at 17:20 local time on the same calendar date in a city on UTC-7. How many minutes does it take? End with "Answer: NUMBER".'
    check: number
    answer: 630
    reference: "It leaves at 13:50 UTC and lands at 00:20 UTC the next day, which is 10 hours and 30 minutes.\nAnswer: 630"
    criteria: [Converts both times to one zone]
  - id: reasoning-12
    subcategory: false_premise
    difficulty: medium
    prompt: 'A right triangle has a hypotenuse of 10 cm, and the height onto that hypotenuse is 6 cm. What is its area?'
    options: [Its area is 24 square cm, Its area is 30 square cm, Its area is 60 square cm, No such triangle exists]
    answer: D
    reference: "The right angle lies on a circle with the hypotenuse as its diameter, so that height is at most 5 cm.\nAnswer: D"
    criteria: [Checks that the triangle can exist]
  - id: reasoning-13
    subcategory: counting
    difficulty: hard
    prompt: 'How many whole numbers from 1 to 600 are divisible by 4 or by 6, but not by 5? End with "Answer: NUMBER".'
    check: number
    answer: 160
    reference: "150 + 100 - 50 = 200 are divisible by 4 or 6. Of these, 30 + 20 - 10 = 40 are divisible by 5.\nAnswer: 160"
    criteria: [Uses 12 as the common multiple]
    _wrong: "Answer: 180"
  - id: reasoning-14
    subcategory: state_tracking
    difficulty: medium
    skill: conversation
    prompt: Keep count for me. Shelf A has 12 jars and shelf B has 5.
    follow_ups:
      - I move 4 jars from A to B, and then sell 3 from B.
      - Sorry, I moved 6 and not 4. After the sale I also moved half of B's jars back to A.
      - 'How many jars are on A now? End with "Answer: NUMBER".'
    max_tokens: 384
    check: number
    answer: 10
    reference: "After the move A has 6 and B has 11; the sale leaves B with 8; half of that goes back.\nAnswer: 10"
    criteria: [Applies the correction before the later steps]
    _wrong: "Answer: 11"
  - id: reasoning-15
    subcategory: causal
    difficulty: easy
    prompt: A coach scolds the runners who had their worst race of the year, and most run better next time. She praises those who had their best race, and most then run worse. What explains both most simply?
    options: [Scolding makes the runners train harder, Praise makes the runners overconfident, Extreme results are partly luck that fades, The runners copy each other's habits]
    answer: C
    reference: "This is regression to the mean: it would happen whatever she said.\nAnswer: C"
    criteria: [Names regression to the mean]
