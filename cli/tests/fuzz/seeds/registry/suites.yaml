judges: [one]
thinking: off
suites:
  - general
  - {suite: causal, limit: 20, thinking: low, repeats: 3, temperature: 0.7, judge_weight: 0.5, seed: 4}
