# A first look: three quantizations of one small model, in one scenario. Fields: docs/plans.md
name: quick
variants:
  - smollm2-135m-f16
  - smollm2-135m-q8_0
  - smollm2-135m-q4_k_m
speed:
  prompt: [256]
  gen: [128]
  runs: 3
