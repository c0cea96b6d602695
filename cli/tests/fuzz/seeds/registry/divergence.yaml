divergence:
  reference: smollm2-135m-f16
  context: 512
  chunks: 40
