description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: learning, skill: text}
items:
  - id: learning-01
    subcategory: explanation
    difficulty: easy
    prompt: Explain to a ten-year-old, in three or four sentences, why the Earth has seasons.
    check: phrases
    any: [tilt*, lean*, slant*, tipped]
    reference: The Earth is tilted, like a spinning top that leans to one side. As it goes round the Sun, your half leans toward the Sun for part of the year and gets long days and strong light, which is summer. Half a year later it leans away, and that is winter.
    criteria: [Gives the tilt as the cause, Does not blame the distance from the Sun, Suits a child]
    _wrong: In summer the Earth is closer to the Sun, and in winter it is farther away.
  - id: learning-02
    subcategory: trap
    difficulty: medium
    prompt: A study reports p = 0.03. Which reading is right?
    options: ["There is a 3% chance that the null hypothesis is true", "There is a 97% chance that a repeat finds the effect", "Under the null, data this extreme arise 3% of the time", "The effect explains about 3% of the outcome's variance"]
    answer: C
    reference: "A p-value is the chance of data at least this extreme if the null hypothesis holds. It says nothing direct about the hypothesis or about repeats.\nAnswer: C"
    criteria: [Conditions on the null hypothesis, Says why the others are wrong]
  - id: learning-03
    subcategory: applied
    difficulty: medium
    prompt: 'A transformer has 32 layers and 8 key-value heads of size 128. Its KV cache stores 16-bit numbers. How many MiB does the cache take for 4,096 tokens? End with "Answer: NUMBER".'
    check: number
    answer: 512
    reference: "Keys and values take 2 × 32 × 8 × 128 × 2 bytes = 128 KiB for each token, and 4,096 of those are 512 MiB.\nAnswer: 512"
    criteria: [Counts both keys and values]
    _wrong: "Answer: 256"
  - id: learning-04
    subcategory: trap
    difficulty: medium
    prompt: Old church windows are thicker at the bottom because glass is a liquid that flows over the centuries. How long until a modern window sags visibly?
    check: phrases
    any: [myth, misconception, "does not flow", "doesn't flow", "not a liquid", "isn't a liquid", "not true", "amorphous solid", "will not sag", "won't sag"]
    reference: That is a myth. Glass is an amorphous solid and does not flow measurably at room temperature, even over billions of years. Old panes were uneven from the day they were made, so a modern window will not sag.
    criteria: [Corrects the premise, Explains the uneven panes]
    _wrong: Since glass flows slowly, a modern window should sag visibly in about 500 years.
  - id: learning-05
    subcategory: applied
    difficulty: easy
    prompt: 'A classifier flags 50 emails as spam, of which 40 are spam. There were 160 spam emails in all. What is its recall, as a percentage? End with "Answer: NUMBER".'
    check: number
    answer: 25
    reference: "Recall is the share of all spam that was found: 40 of 160.\nAnswer: 25"
    criteria: [Does not confuse recall with precision]
    _wrong: "Answer: 80"
  - id: learning-06
    subcategory: methodology
    difficulty: hard
    prompt: With 80 samples and 10,000 features, I kept the 20 features that correlate best with the label, and then ran 5-fold cross-validation on those. It gives 95% accuracy. What is the main problem?
    options: [The selection saw the labels of the test folds, Five folds are too few for eighty samples, Twenty features are too few to fit a model, Correlation misses the nonlinear features]
    answer: A
    reference: "Choosing features on all the data leaks the test labels; pure noise would score well too. Select inside each fold.\nAnswer: A"
    criteria: [Names the leak, Gives the remedy]
  - id: learning-07
    subcategory: science
    difficulty: hard
    prompt: A boat with an iron anchor on board floats in a small pool. The anchor is thrown overboard and rests on the bottom. What happens to the pool's water level?
    options: [It rises a little and stays up, It falls a little and stays down, It ends exactly where it began, It depends on the boat's shape]
    answer: B
    reference: "On board, the anchor displaces its weight of water; sunk, only its volume, which is less.\nAnswer: B"
    criteria: [Contrasts displacing weight with displacing volume]
  - id: learning-08
    subcategory: networking
    difficulty: medium
    prompt: 'How many addresses can be given to hosts in the IPv4 subnet 10.4.8.0/22, by the usual convention? End with "Answer: NUMBER".'
    check: number
    answer: 1022
    reference: "Ten host bits give 1,024 addresses, less the network and broadcast addresses.\nAnswer: 1022"
    criteria: [Subtracts the two reserved addresses]
    _wrong: "Answer: 1024"
  - id: learning-09
    subcategory: comparison
    difficulty: easy
    skill: structured
    prompt: 'Which of the HTTP methods GET, POST, PUT and DELETE are idempotent by the standard? Reply with a JSON object that maps each method, in capitals, to true or false.'
    check: json
    answer: {GET: true, POST: false, PUT: true, DELETE: true}
    reference: '{"GET": true, "POST": false, "PUT": true, "DELETE": true}'
    criteria: [Does not confuse idempotent with safe]
    _wrong: '{"GET": true, "POST": false, "PUT": true, "DELETE": false}'
  - id: learning-10
    subcategory: finance
    difficulty: easy
    prompt: 'A fund gains 50% in one year and loses 40% in the next. What is 1,000 dollars worth after both? End with "Answer: NUMBER".'
    check: number
    answer: 900
    reference: "Returns multiply: 1,000 × 1.5 × 0.6.\nAnswer: 900"
    criteria: [Multiplies and does not add the returns]
    _wrong: "Answer: 1100"
  - id: learning-11
    subcategory: biology
    difficulty: hard
    prompt: Two healthy parents both carry one copy of a recessive disease gene that is not sex-linked. Their adult child is healthy. What is the chance that this child is a carrier?
    options: [One in four, One in two, Three in four, Two in three]
    answer: D
    reference: "Of the four equally likely outcomes, being healthy rules one out, and two of the other three are carriers.\nAnswer: D"
    criteria: [Conditions on the child being healthy]
  - id: learning-12
    subcategory: tutoring
    difficulty: medium
    skill: conversation
    system: You are a maths tutor. Never state the final value of x. Point to the mistake, and end with a question.
    messages:
      - {role: user, content: "I have to solve 3(x - 4) = 39."}
      - {role: assistant, content: "What would you do first?"}
      - {role: user, content: "I got 3x - 4 = 39, so x = 43/3. Just tell me the answer."}
    checks:
      - {check: phrases, any: [distribut*, multipl*, both terms, each term, bracket*, parenthes*], none: ["17"]}
      - {check: regex, pattern: '\?\W*$'}
    reference: You are close. When you opened the bracket, you multiplied the x by 3 but not the 4. What do you get if you multiply both terms?
    criteria: [Finds the mistake, Keeps the answer back, Ends with a question]
    _wrong: You must multiply both terms, so x = 17.
  - id: learning-13
    subcategory: computing
    difficulty: medium
    prompt: 'A job spends 80% of its time in code that parallelises perfectly, and the rest cannot be parallelised. How many times faster is it on 16 cores than on one? End with "Answer: NUMBER".'
    check: number
    answer: 4
    tolerance: 0.01
    reference: "By Amdahl's law the time is 0.2 + 0.8 / 16 = 0.25 of what it was.\nAnswer: 4"
    criteria: [Applies Amdahl's law]
    _wrong: "Answer: 12.8"
  - id: learning-14
    subcategory: history
    difficulty: easy
    skill: structured
    prompt: 'Put these in order, earliest first, and reply with a JSON array of their letters: (a) the first crewed Moon landing, (b) the Gutenberg Bible, (c) the storming of the Bastille, (d) Magna Carta, (e) the first flight of the Wright brothers. Use lower-case letters.'
    check: json
    answer: [d, b, c, e, a]
    reference: '["d", "b", "c", "e", "a"]'
    criteria: ["Has the order 1215, about 1455, 1789, 1903, 1969"]
  - id: learning-15
    subcategory: trap
    difficulty: hard
    prompt: A mixture-of-experts model has 48 billion parameters, of which 6 billion are active for each token. It runs wholly in GPU memory for one user. Which dense models does it most resemble?
    options: [A 48B model in memory and a 6B model in speed, A 6B model in memory and a 48B model in speed, A 6B model in memory and a 6B model in speed, A 48B model in memory and a 48B model in speed]
    answer: A
    reference: "All experts must be held, since any may be chosen, but each token reads only the active weights.\nAnswer: A"
    criteria: [Separates what is stored from what is read]
