# The models that llmfleet can measure. Fields: docs/registry.md
#
# Add one with `llmfleet models add OWNER/REPOSITORY:QUANT` (or an Ollama tag, a file, a URL), or write an
# entry at the end and run `llmfleet models check`:
#
#   - id: my-model
#     variants:
#       - key: my-model-q4_k_m
#         path: ~/models/my-model-Q4_K_M.gguf
#
# `catalogue: true` marks an entry that came with llmfleet. A bare `sweep` passes over it until its weights
# are here or `llmfleet models add KEY` removes the mark. Leave it out of your own entries.

models:
  # Built from the maker's safetensors, so that `sweep quick` works on a hub mirror that has no GGUF.
  - id: smollm2-135m
    family: smollm
    architecture: dense
    params_total_b: 0.135
    variants:
      - key: smollm2-135m-f16
        catalogue: true
        fmt: gguf
        quant: F16
        approx_size_gb: 0.27
        build:
          repo: HuggingFaceTB/SmolLM2-135M-Instruct
          revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac

      - key: smollm2-135m-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 0.145
        build:
          repo: HuggingFaceTB/SmolLM2-135M-Instruct
          revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac

      - key: smollm2-135m-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 0.105
        build:
          repo: HuggingFaceTB/SmolLM2-135M-Instruct
          revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac

      - key: smollm2-135m-mlx-bf16
        catalogue: true
        fmt: mlx
        quant: BF16
        approx_size_gb: 0.27
        download:
          repo: HuggingFaceTB/SmolLM2-135M-Instruct
          revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac

  # It only embeds, in many languages: `--embedder embeddinggemma-300m-q8_0`.
  - id: embeddinggemma-300m
    family: gemma
    architecture: dense
    params_total_b: 0.3
    variants:
      - key: embeddinggemma-300m-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 0.33
        download:
          repo: ggml-org/embeddinggemma-300M-GGUF
          pattern: embeddinggemma-300M-Q8_0.gguf
          revision: 0f741b5a6585bd53aeb15cd1372c56f2a0f65e12

  - id: smollm2-360m
    family: smollm
    architecture: dense
    params_total_b: 0.36
    variants:
      - key: smollm2-360m-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 0.39
        build:
          repo: HuggingFaceTB/SmolLM2-360M-Instruct
          revision: a10cc1512eabd3dde888204e902eca88bddb4951

      - key: smollm2-360m-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 0.27
        download:
          repo: bartowski/SmolLM2-360M-Instruct-GGUF
          pattern: SmolLM2-360M-Instruct-Q4_K_M.gguf
          revision: ab928a97ee49f3a015f35194879f68211291d6ca

  - id: llama-3.2-1b
    family: llama
    architecture: dense
    params_total_b: 1.2
    variants:
      - key: llama-3.2-1b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 0.81
        download:
          repo: bartowski/Llama-3.2-1B-Instruct-GGUF
          pattern: Llama-3.2-1B-Instruct-Q4_K_M.gguf

  - id: llama-3.2-3b
    family: llama
    architecture: dense
    params_total_b: 3.2
    variants:
      - key: llama-3.2-3b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 2.02
        download:
          repo: bartowski/Llama-3.2-3B-Instruct-GGUF
          pattern: Llama-3.2-3B-Instruct-Q4_K_M.gguf

  - id: llama-3.1-8b
    family: llama
    architecture: dense
    params_total_b: 8
    variants:
      - key: llama-3.1-8b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 4.92
        download:
          repo: bartowski/Meta-Llama-3.1-8B-Instruct-GGUF
          pattern: Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf

      - key: llama-3.1-8b-fp8
        catalogue: true
        fmt: safetensors
        quant: FP8
        approx_size_gb: 9.1
        download:
          repo: nvidia/Llama-3.1-8B-Instruct-FP8

      - key: llama-3.1-8b-nvfp4
        catalogue: true
        fmt: safetensors
        quant: NVFP4
        approx_size_gb: 6.0
        download:
          repo: nvidia/Llama-3.1-8B-Instruct-NVFP4

  - id: llama-3.3-70b
    family: llama
    architecture: dense
    params_total_b: 70
    variants:
      - key: llama-3.3-70b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 42.5
        download:
          repo: bartowski/Llama-3.3-70B-Instruct-GGUF
          pattern: Llama-3.3-70B-Instruct-Q4_K_M.gguf
          revision: b6c5c9f176f3279204034e1d16d393105e95cb88

  - id: qwen3-8b
    family: qwen
    architecture: dense
    params_total_b: 8.2
    variants:
      - key: qwen3-8b-fp8
        catalogue: true
        fmt: safetensors
        quant: FP8
        approx_size_gb: 9.4
        download:
          repo: Qwen/Qwen3-8B-FP8

      - key: qwen3-8b-nvfp4
        catalogue: true
        fmt: safetensors
        quant: NVFP4
        approx_size_gb: 6.4
        download:
          repo: nvidia/Qwen3-8B-NVFP4

      - key: qwen3-8b-awq
        catalogue: true
        fmt: safetensors
        quant: AWQ
        approx_size_gb: 6.1
        download:
          repo: Qwen/Qwen3-8B-AWQ

  - id: qwen3.5-0.8b
    family: qwen
    architecture: dense
    params_total_b: 0.8
    variants:
      - key: qwen3.5-0.8b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 0.53
        download:
          repo: unsloth/Qwen3.5-0.8B-GGUF
          pattern: Qwen3.5-0.8B-Q4_K_M.gguf

      - key: qwen3.5-0.8b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 0.81
        download:
          repo: unsloth/Qwen3.5-0.8B-GGUF
          pattern: Qwen3.5-0.8B-Q8_0.gguf

  - id: qwen3.5-4b
    family: qwen
    architecture: dense
    params_total_b: 4
    variants:
      - key: qwen3.5-4b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 4.5
        download:
          repo: unsloth/Qwen3.5-4B-GGUF
          pattern: Qwen3.5-4B-Q8_0.gguf
          revision: e87f176479d0855a907a41277aca2f8ee7a09523

  - id: qwen3.5-9b
    family: qwen
    architecture: dense
    params_total_b: 9
    variants:
      - key: qwen3.5-9b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 9.5
        download:
          repo: unsloth/Qwen3.5-9B-GGUF
          pattern: Qwen3.5-9B-Q8_0.gguf
          revision: 3885219b6810b007914f3a7950a8d1b469d598a5

  - id: qwen3.6-27b
    family: qwen
    architecture: dense
    params_total_b: 27
    variants:
      - key: qwen3.6-27b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 17
        download:
          repo: unsloth/Qwen3.6-27B-GGUF
          pattern: Qwen3.6-27B-Q4_K_M.gguf

  - id: qwen3.6-35b-a3b
    family: qwen
    architecture: moe
    params_total_b: 35
    params_active_b: 3
    variants:
      - key: qwen3.6-35b-a3b-ud-q4_k_m
        catalogue: true
        fmt: gguf
        quant: UD-Q4_K_M
        approx_size_gb: 22.1
        download:
          repo: unsloth/Qwen3.6-35B-A3B-GGUF
          pattern: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
          revision: a483e9e6cbd595906af30beda3187c2663a1118c

  - id: qwen3-coder-30b-a3b
    family: qwen
    architecture: moe
    params_total_b: 30.5
    params_active_b: 3
    variants:
      - key: qwen3-coder-30b-a3b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 18.6
        download:
          repo: unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF
          pattern: Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf
          revision: b17cb02dd882d5b6ab62fc777ad2995f19668350

  - id: qwen3-coder-next
    family: qwen
    architecture: moe
    params_total_b: 79.7
    variants:
      - key: qwen3-coder-next-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 48.5
        download:
          repo: unsloth/Qwen3-Coder-Next-GGUF
          pattern: Qwen3-Coder-Next-Q4_K_M.gguf
          revision: ce09c67b53bc8739eef83fe67b2f5d293c270632

  - id: gemma-4-e4b
    family: gemma
    architecture: dense
    variants:
      - key: gemma-4-e4b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 8.2
        download:
          repo: unsloth/gemma-4-E4B-it-GGUF
          pattern: gemma-4-E4B-it-Q8_0.gguf
          revision: ce152932ac27bc40bc9c727386760424d50bb456

  - id: gemma-4-26b-a4b
    family: gemma
    architecture: moe
    params_total_b: 26
    params_active_b: 4
    variants:
      - key: gemma-4-26b-a4b-ud-q4_k_m
        catalogue: true
        fmt: gguf
        quant: UD-Q4_K_M
        approx_size_gb: 17
        download:
          repo: unsloth/gemma-4-26B-A4B-it-GGUF
          pattern: gemma-4-26B-A4B-it-UD-Q4_K_M.gguf
          revision: b68961b3c96e42475123a39fe3f8aa149163cf8b

      - key: gemma-4-26b-a4b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 27
        download:
          repo: unsloth/gemma-4-26B-A4B-it-GGUF
          pattern: gemma-4-26B-A4B-it-Q8_0.gguf
          revision: b68961b3c96e42475123a39fe3f8aa149163cf8b

  - id: gemma-4-31b
    family: gemma
    architecture: dense
    params_total_b: 31
    variants:
      - key: gemma-4-31b-q8_0
        catalogue: true
        fmt: gguf
        quant: Q8_0
        approx_size_gb: 32
        download:
          repo: unsloth/gemma-4-31B-it-GGUF
          pattern: gemma-4-31B-it-Q8_0.gguf
          revision: 43e80d41a220ac7c83023daacd6a0d1fd8559251

  - id: phi-4-mini
    family: phi
    architecture: dense
    params_total_b: 3.8
    variants:
      - key: phi-4-mini-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 2.49
        download:
          repo: unsloth/Phi-4-mini-instruct-GGUF
          pattern: Phi-4-mini-instruct-Q4_K_M.gguf

  - id: ministral-3-3b
    family: mistral
    architecture: dense
    params_total_b: 3
    variants:
      - key: ministral-3-3b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 2.15
        download:
          repo: mistralai/Ministral-3-3B-Instruct-2512-GGUF
          pattern: Ministral-3-3B-Instruct-2512-Q4_K_M.gguf

  - id: mistral-small-3.2-24b
    family: mistral
    architecture: dense
    params_total_b: 24
    variants:
      - key: mistral-small-3.2-24b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 14.3
        download:
          repo: unsloth/Mistral-Small-3.2-24B-Instruct-2506-GGUF
          pattern: Mistral-Small-3.2-24B-Instruct-2506-Q4_K_M.gguf

  - id: nemotron-3-nano-30b-a3b
    family: nemotron
    architecture: moe
    params_total_b: 30
    params_active_b: 3
    variants:
      - key: nemotron-3-nano-30b-a3b-ud-q4_k_xl
        catalogue: true
        fmt: gguf
        quant: UD-Q4_K_XL
        approx_size_gb: 22.8
        download:
          repo: unsloth/Nemotron-3-Nano-30B-A3B-GGUF
          pattern: Nemotron-3-Nano-30B-A3B-UD-Q4_K_XL.gguf

  - id: gpt-oss-20b
    family: openai
    architecture: moe
    params_total_b: 21
    params_active_b: 3.6
    variants:
      - key: gpt-oss-20b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 12
        download:
          repo: unsloth/gpt-oss-20b-GGUF
          pattern: gpt-oss-20b-Q4_K_M.gguf
          revision: d449b42d93e1c2c7bda5312f5c25c8fb91dfa9b4

  - id: gpt-oss-120b
    family: openai
    architecture: moe
    params_total_b: 117
    params_active_b: 5.1
    variants:
      - key: gpt-oss-120b-q4_k_m
        catalogue: true
        fmt: gguf
        quant: Q4_K_M
        approx_size_gb: 62.7
        download:
          repo: unsloth/gpt-oss-120b-GGUF
          pattern: Q4_K_M/gpt-oss-120b-Q4_K_M-*-of-00002.gguf
          revision: ff1a82da6ad466e32284fa3d2b86694db3204789
