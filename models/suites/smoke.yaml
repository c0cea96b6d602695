description: Quick, easy questions that show a setup works. Model-written and model-labelled.
defaults: {max_tokens: 96, difficulty: easy}
items:
  - {id: capital, category: knowledge, skill: text, prompt: "What is the capital of Japan?", check: contains, answer: Tokyo, reference: "The capital of Japan is Tokyo."}
  - {id: planet, category: knowledge, skill: text, prompt: "Which planet is the largest in the solar system?", check: contains, answer: Jupiter, reference: "Jupiter is the largest."}
  - {id: author, category: knowledge, skill: text, prompt: "Who wrote the play Hamlet?", check: contains, answer: Shakespeare, reference: "William Shakespeare wrote Hamlet."}
  - {id: sum, category: arithmetic, skill: text, prompt: "What is 3 + 4?", check: number, answer: 7, reference: "3 + 4 = 7"}
  - {id: product, category: arithmetic, skill: text, prompt: "What is 12 times 11?", check: number, answer: 132, reference: "12 times 11 is 132."}
  - id: change
    category: arithmetic
    difficulty: medium
    skill: text
    prompt: Pens cost 3 dollars each. I buy four and pay with 20 dollars. How many dollars do I get back?
    max_tokens: 192
    check: number
    answer: 8
    reference: Four pens cost 12 dollars, so you get back 8.
  - id: colour
    category: reading
    skill: document
    prompt: "Read this: \"The boat is green and its sail is white.\" What colour is the boat?"
    check: contains
    answer: green
    reference: The boat is green.
  - id: name
    category: reading
    skill: conversation
    messages:
      - {role: user, content: My dog is called Biscuit.}
      - {role: assistant, content: That is a lovely name.}
      - {role: user, content: "What is my dog called?"}
    check: contains
    answer: Biscuit
    reference: Your dog is called Biscuit.
  - id: mammal
    category: reading
    difficulty: medium
    skill: text
    prompt: "Which of these is a mammal?\nA) trout\nB) whale\nC) eagle\nReply with the letter alone."
    check: choice
    choices: ABC
    answer: B
    reference: B
  - {id: echo, category: format, skill: text, prompt: "Reply with the word ready, and nothing else.", check: exact, answer: ready, ignore_case: true, ignore_punctuation: true, reference: ready}
  - id: json
    category: format
    difficulty: medium
    skill: structured
    prompt: Write a JSON object whose key "city" has the value "Lima".
    check: json
    answer: {city: Lima}
    reference: '{"city": "Lima"}'
  - id: function
    category: format
    skill: code
    prompt: Write a Python function called double that returns twice its argument.
    check: regex
    pattern: 'def double\(\w+[^)]*\)[^\n]*:(?s:.*)return\s+(\w+\s*\*\s*2|2\s*\*\s*\w+|\w+\s*\+\s*\w+)'
    reference: "def double(x):\n    return 2 * x"
