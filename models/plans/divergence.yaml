# What quantization changes in one small model, as KL divergence from F16. Fields: docs/divergence.md
name: divergence
variants:
  - smollm2-135m-f16
  - smollm2-135m-q8_0
  - smollm2-135m-q4_k_m
divergence:
  reference: smollm2-135m-f16
