name: night
variants: [smollm2-135m-*]
runtimes: [llama.cpp, ollama]
machines: [memory>=24+vendor=nvidia]
settings:
  - {threads: [4, 8], gpu_layers: 12, batch: 512, gpus: 0+1, flash_attention: true}
speed: {prompt: [256, 4096], gen: 128, runs: 5, max_runs: 9, sustained: 10min}
max_age: 1d 12h
priority: 1
budget: 2.5
schedule: "0 2 * * 1-5"
timezone: UTC
until: "07:30"
