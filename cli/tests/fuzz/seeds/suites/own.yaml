defaults: {category: support, max_tokens: 300}
items:
  - id: refund
    system: You are the help desk. {contexts}
    prompt: |-
      Can I return
      a lamp?
    follow_ups: [I bought it 40 days ago.]
    contexts: [Returns close after 30 days.]
    checks:
      - {check: contains, answer: 30 days}
      - {check: length, max: 80}
    criteria: &criteria [Is polite]
  - {id: 2, prompt: Hello, reference: Hi, criteria: *criteria}
