# The runtimes that llmfleet starts from a description. Fields: docs/runtimes.md
# An entry of the same name under `runtimes:` in agent.yaml changes single fields.
#
# Each has its prompt cache off where it has a switch for that.

mlx:
  command:
    [mlx_lm, server, --model, "{model}", --host, "{host}", --port, "{port}",
     --prefill-step-size, "{batch}", --prompt-cache-size, "0",
     --decode-concurrency, "{slots}", --prompt-concurrency, "{slots}"]
  env: {HF_HUB_OFFLINE: "1"}
  ready: /health
  version: [--version]
  packages: [mlx-lm, mlx]
  formats: [mlx]
  model_name: default_model  # Any other name is looked up on the hub.
  batch: 2048
  options:
    # Groups of 64 with a scale and a bias take the same bits as llama.cpp's types.
    kv_type:
      f16: []
      q8_0: [--kv-bits, "8", --kv-group-size, "64", --quantized-kv-start, "0"]
      q4_0: [--kv-bits, "4", --kv-group-size, "64", --quantized-kv-start, "0"]
  defaults: {kv_type: f16}
  gpus: [apple]
  quirks: [loads_late, no_ignore_eos]

vllm:
  command:
    [vllm, serve, "{model}", --host, "{host}", --port, "{port}", --served-model-name, "{model_name}",
     --max-model-len, "{context}", --max-num-seqs, "{slots}", --max-num-batched-tokens, "{batch}",
     --tensor-parallel-size, "{gpu_count}", --generation-config, vllm,
     --no-enable-prefix-caching, --enable-prompt-tokens-details]
  env: {HF_HUB_OFFLINE: "1", VLLM_NO_USAGE_STATS: "1"}
  ready: /health
  start_minutes: 20  # It compiles kernels first.
  version: [--version]
  packages: [vllm, torch]
  formats: [safetensors]
  request: {stream_options: {include_usage: true, continuous_usage_stats: true}}
  batch: 8192
  options:
    kv_type: {auto: [], fp8: [--kv-cache-dtype, fp8]}
  defaults: {kv_type: auto}
  gpus: [nvidia, amd]
  gpu_signs: [device_config=cuda]
  quirks: [reserves_memory]

sglang:
  command:
    [sglang, serve, --model-path, "{model}", --host, "{host}", --port, "{port}",
     --served-model-name, "{model_name}", --context-length, "{context}", --max-running-requests, "{slots}",
     --chunked-prefill-size, "{batch}", --tp-size, "{gpu_count}", --device, cuda,
     --disable-radix-cache, --enable-cache-report]
  env: {HF_HUB_OFFLINE: "1"}
  ready: /health
  start_minutes: 20
  version: [version]
  packages: [sglang, torch]
  formats: [safetensors]
  request: {stream_options: {include_usage: true, continuous_usage_stats: true}}
  batch: 8192
  options:
    kv_type: {auto: [], fp8: [--kv-cache-dtype, fp8_e4m3]}
  defaults: {kv_type: auto}
  gpus: [nvidia, amd]
  quirks: [reserves_memory]

ds4:
  # It reads its Metal kernels from its checkout.
  command:
    [ds4-server, --model, "{model}", --host, "{host}", --port, "{port}", --ctx, "{context}",
     --threads, "{threads}", --chdir, "{program_folder}"]
  ready: /v1/models
  formats: [gguf]
  model_name: deepseek-chat  # Turns thinking off.
  gpus: [apple, nvidia]
  gpu_signs: [backend=metal, backend=cuda]

mtplx:
  command:
    [mtplx, serve, --model, "{model}", --host, "{host}", --port, "{port}", --model-id, "{model_name}",
     --context-window, "{context}", --ssd-session-cache, "off", --stream-interval, "1",
     --no-stats-footer, --no-auth]
  env: {HF_HUB_OFFLINE: "1"}
  ready: /health
  version: [--version]
  packages: [mtplx, mlx]
  formats: [mlx]
  request: {metadata: {cache_mode: bypass}}
  options:
    mtp:
      "true": [--generation-mode, mtp]
      "false": [--generation-mode, ar]
    fans:
      default: [--fan-mode, default]
      smart: [--fan-mode, smart]
      max: [--fan-mode, max, --require-max-fans]
  defaults: {mtp: "true", fans: default}
  gpus: [apple]
