load:
  - {concurrency: [1, 4], prompt: 128-512, gen: 128, turns: 3, pause: 1.5, requests: 9, shared_prefix: 0.5}
  - {rate: [1, 2.5], poisson: true, prompt: "lognormal:800:400", duration: 2m, ramp: 10, max_ttft: 2s, timeout: 30}
  - {search: true, up_to: 64, slots: 4, max_ttft: 500ms, max_tpot: 30ms, percentile: 95}
