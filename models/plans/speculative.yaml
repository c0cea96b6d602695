# SmolLM2-360M with and without SmolLM2-135M drafting for it. Fields: docs/plans.md
name: speculative
variants: smollm2-360m-q8_0
runtimes: llama.cpp
settings:
  draft: smollm2-135m-q8_0
speed:
  gen: [128]
  runs: 3
