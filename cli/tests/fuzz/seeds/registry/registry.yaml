models:
  - id: tiny
    family: tiny
    params_total_b: 0.5
    launch_date: 2026-05-01
    variants:
      - {key: tiny-q8, fmt: gguf, path: /weights/tiny-Q8_0.gguf, quant: Q8_0, tier: 8bit}
      - {key: tiny-mlx, fmt: mlx, path: own/tiny-4bit}
      - {key: hosted, fmt: api, path: "http://127.0.0.1:8000/v1", api_model: tiny}
