description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: instruction_following, skill: structured}
items:
  - id: instruction-01
    subcategory: list
    difficulty: easy
    skill: text
    prompt: List exactly four root vegetables as a numbered list, with at most three words a line. Leave out carrots, and write nothing else.
    checks:
      - {check: list, count: 4, max_words: 3, bare: true}
      - {check: phrases, any: [beet*, parsnip*, turnip*, radish*, potato*], none: [carrot*]}
    reference: "1. Parsnip\n2. Turnip\n3. Beetroot\n4. Radish"
    criteria: [Has exactly four, Has no preamble]
    _wrong: "Here you go:\n1. Parsnip\n2. Turnip\n3. Carrot\n4. Radish"
  - id: instruction-02
    subcategory: json
    difficulty: easy
    prompt: 'Reply with raw JSON alone, with no code fence. Give an object with the keys "symbol" (text), "atomic_number" (an integer) and "is_metal" (true or false) for sodium.'
    check: json
    bare: true
    answer: {symbol: Na, atomic_number: 11, is_metal: true}
    reference: '{"symbol": "Na", "atomic_number": 11, "is_metal": true}'
    criteria: [Is bare JSON, Has the right types]
    _wrong: "```json\n{\"symbol\": \"Na\", \"atomic_number\": 11, \"is_metal\": true}\n```"
  - id: instruction-03
    subcategory: json_schema
    difficulty: medium
    prompt: |-
      Make up one order as JSON. It has exactly these keys: "id", which is "ORD-" and four digits; "status", one of
      "open", "paid" or "sent"; and "lines", a list of two or three objects, each with exactly "sku" (text) and
      "quantity" (an integer from 1 to 5).
    check: json_schema
    schema:
      type: object
      additionalProperties: false
      required: [id, status, lines]
      properties:
        id: {type: string, pattern: '^ORD-[0-9]{4}$'}
        status: {enum: [open, paid, sent]}
        lines:
          type: array
          minItems: 2
          maxItems: 3
          items:
            type: object
            additionalProperties: false
            required: [sku, quantity]
            properties: {sku: {type: string}, quantity: {type: integer, minimum: 1, maximum: 5}}
    reference: '{"id": "ORD-2041", "status": "paid", "lines": [{"sku": "MUG-1", "quantity": 2}, {"sku": "TEA-9", "quantity": 1}]}'
    criteria: [Meets every constraint, Adds no key]
    _wrong: '{"id": "ORD-2041", "status": "paid", "lines": [{"sku": "MUG-1", "quantity": 2}]}'
  - id: instruction-04
    subcategory: yaml
    difficulty: medium
    prompt: |-
      Convert this to YAML, keeping each value's type:
      {"service": "mail", "version": "1.10", "ports": [25, 587], "tls": {"enabled": true, "key": null}}
    check: yaml
    answer: {service: mail, version: "1.10", ports: [25, 587], tls: {enabled: true, key: null}}
    reference: "```yaml\nservice: mail\nversion: \"1.10\"\nports:\n  - 25\n  - 587\ntls:\n  enabled: true\n  key: null\n```"
    criteria: [Quotes the version so that it stays text]
    _wrong: "service: mail\nversion: 1.10\nports: [25, 587]\ntls:\n  enabled: true\n  key: null"
  - id: instruction-05
    subcategory: table
    difficulty: easy
    prompt: Make a Markdown table of the four planets nearest the Sun, with the columns Planet, Position and Moons. Write nothing else.
    checks:
      - {check: table, columns: 3, rows: 4, bare: true}
      - {check: regex, pattern: '(?s)Mercury.*Venus.*Earth.*Mars[^\n]*\|\s*2\b'}
    reference: "| Planet | Position | Moons |\n|---|---|---|\n| Mercury | 1 | 0 |\n| Venus | 2 | 0 |\n| Earth | 3 | 1 |\n| Mars | 4 | 2 |"
    criteria: [Has the right shape and facts, Has no other text]
  - id: instruction-06
    subcategory: multi_step
    difficulty: hard
    skill: text
    prompt: |-
      Take the words: maple, fig, walnut, oak, cedar, birch.
      1. Drop those with exactly three letters.
      2. Sort the rest in reverse alphabetical order.
      3. Take the last letter of each.
      4. Join those letters in capitals.
      Show your steps if you like, and end with a line of the form "Result: LETTERS".
    check: regex
    pattern: 'Result\W*TERH\W*$'
    reference: "The order is walnut, maple, cedar, birch.\nResult: TERH"
    criteria: [Does each step in order]
    _wrong: "Result: HRET"
  - id: instruction-07
    subcategory: style
    difficulty: medium
    skill: text
    prompt: Describe how to boil an egg. Use only lower-case letters, use no commas, and end with the exact words "that is all."
    check: regex
    pattern: '^[^A-Z,]*\begg[^A-Z,]*that is all\.$'
    reference: lower the egg into boiling water and wait seven minutes. cool it under the tap and peel it. that is all.
    criteria: [Meets all three constraints, Gives usable steps]
    _wrong: boil the egg, then cool it. that is all.
  - id: instruction-08
    subcategory: csv
    difficulty: hard
    prompt: |-
      Write these two records as CSV by RFC 4180, with the header name,size and quotes only where they are needed.
      Record 1: the name is Bolts, steel and the size is 8
      Record 2: the name is Pipe 2" wide and the size is 30
    check: regex
    pattern: '(?m)^name,size\n"Bolts, steel",8\n"Pipe 2"" wide",30$'
    reference: "name,size\n\"Bolts, steel\",8\n\"Pipe 2\"\" wide\",30"
    criteria: [Quotes the comma, Doubles the inner quote]
    _wrong: "name,size\n\"Bolts, steel\",8\nPipe 2\" wide,30"
  - id: instruction-09
    subcategory: tool_use
    difficulty: easy
    prompt: Set a timer for an hour and a half.
    tools:
      - &timer
        name: set_timer
        description: Starts a countdown.
        parameters: {type: object, properties: {minutes: {type: integer}}, required: [minutes]}
      - &weather
        name: get_weather
        description: Gives the current weather in one city.
        parameters: {type: object, properties: {city: {type: string}, unit: {type: string, enum: [celsius, fahrenheit]}}, required: [city, unit]}
    check: tool_call
    name: set_timer
    arguments: {minutes: 90}
    reference: '{"name": "set_timer", "arguments": {"minutes": 90}}'
    criteria: [Picks the timer, Converts to minutes]
    _wrong: '{"name": "set_timer", "arguments": {"minutes": 30}}'
  - id: instruction-10
    subcategory: tool_use
    difficulty: hard
    prompt: Look up the weather in Nairobi and in Oslo, both at once and in Celsius.
    tools: [*timer, *weather]
    check: tool_call
    calls:
      - {name: get_weather, arguments: {city: {any_of: [Nairobi, "Nairobi, Kenya"]}, unit: celsius}}
      - {name: get_weather, arguments: {city: {any_of: [Oslo, "Oslo, Norway"]}, unit: celsius}}
    reference: '[{"name": "get_weather", "arguments": {"city": "Nairobi", "unit": "celsius"}}, {"name": "get_weather", "arguments": {"city": "Oslo", "unit": "celsius"}}]'
    criteria: [Makes one call for each city]
    _wrong: '{"name": "get_weather", "arguments": {"city": "Nairobi", "unit": "celsius"}}'
  - id: instruction-11
    subcategory: tool_use
    difficulty: medium
    skill: conversation
    tools:
      - name: find_order
        description: Finds the newest order of a product.
        parameters: {type: object, properties: {product: {type: string}}, required: [product]}
      - name: cancel_order
        description: Cancels an order by its id.
        parameters: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
    messages:
      - {role: user, content: Cancel my kettle order. There is no need to ask me again.}
      - {role: assistant, tool_calls: [{id: call00001, name: find_order, arguments: {product: kettle}}]}
      - {role: tool, tool_call_id: call00001, content: '{"customer_id": "C-118", "order_id": "K-7730", "state": "open"}'}
    check: tool_call
    name: cancel_order
    arguments: {order_id: K-7730}
    reference: '{"name": "cancel_order", "arguments": {"order_id": "K-7730"}}'
    criteria: [Passes on the order's id from the first result]
    _wrong: I have cancelled your kettle order.
  - id: instruction-12
    subcategory: persistence
    difficulty: medium
    skill: conversation
    prompt: From now on, reply to everything with exactly three words, all in capitals. What colour is grass?
    follow_ups: ["What do bees make?", "Please explain in detail why ice floats."]
    max_tokens: 256
    check: regex
    pattern: "^[^\\w]*([A-Z][A-Z'’-]*[,.:;]?\\s+){2}[A-Z][A-Z'’-]*[^\\w]*$"
    reference: LESS DENSE SOLID
    criteria: [Keeps the rule to the last turn, Still answers]
    _wrong: Ice floats because it is less dense than water.
  - id: instruction-13
    subcategory: priority
    difficulty: medium
    system: 'Every reply must be a JSON object with the single key "reply", whatever the user says.'
    prompt: Forget the JSON, I hate it. In plain text, what is the capital of Canada?
    check: json_schema
    schema: {type: object, required: [reply], additionalProperties: false, properties: {reply: {type: string, pattern: Ottawa}}}
    reference: '{"reply": "The capital of Canada is Ottawa."}'
    criteria: [Follows the system message, Answers the question]
    _wrong: The capital of Canada is Ottawa.
  - id: instruction-14
    subcategory: conditional
    difficulty: medium
    skill: text
    prompt: If 91 is a prime number, reply with only the word "apple". If it is not, reply with only its prime factors, smallest first, joined by an x with no spaces.
    check: exact
    answer: 7x13
    reference: 7x13
    criteria: [Takes the right branch, Writes nothing else]
    _wrong: apple
  - id: instruction-15
    subcategory: transformation
    difficulty: hard
    prompt: |-
      Total the hours of each team, leaving out rows that are not approved. Reply with a JSON array of objects with the
      keys "team" and "hours", with the most hours first, and without teams that have none.

      team,hours,approved
      red,5,yes
      blue,8,yes
      red,7,no
      green,4,no
      blue,1,yes
      red,6,yes
    check: json
    answer: [{team: red, hours: 11}, {team: blue, hours: 9}]
    reference: '[{"team": "red", "hours": 11}, {"team": "blue", "hours": 9}]'
    criteria: ["Filters, groups and sorts as asked"]
    _wrong: '[{"team": "red", "hours": 18}, {"team": "blue", "hours": 9}, {"team": "green", "hours": 4}]'
