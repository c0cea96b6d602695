# The builds that llmfleet installs where a machine has no runtime of its own.
# A machine takes the first entry that suits it. `llmfleet runtimes update` moves one home to another version.
#
#   platforms     where the build exists
#   cuda_driver   only for a machine with an NVIDIA driver of this version or later
#   build         a pattern for conda-forge's build string, or a name for a Python package's flavour
#   download_mb   roughly, with its dependencies
#   gpus          the vendors whose GPUs it can use
#   cpu_features  the vector instructions that it can use
#   python        a Python package in place of a conda one, and the packages that are pinned with it
#
# A fleet runs the oldest version among its machines' entries, so every flavour must exist at that version.

llama.cpp:
  - platforms: [linux-x86_64, linux-aarch64]
    cuda_driver: 525
    version: "7880"
    build: cuda129_*
    download_mb: 720
    gpus: [nvidia]
    cpu_features: [NEON]
  - platforms: [macos-aarch64]
    version: "9222"
    build: cpu_accelerate_*  # With Metal, despite its name.
    download_mb: 25
    gpus: [apple]
    cpu_features: [NEON, DOTPROD]
  - platforms: [macos-x86_64]
    version: "9222"
    build: cpu_*
    download_mb: 25
    gpus: []
    cpu_features: []
  - platforms: [linux-x86_64]
    version: "9222"
    build: cpu_mkl_*
    download_mb: 204
    gpus: [amd, intel, nvidia]  # Through Vulkan.
    cpu_features: []
  - platforms: [linux-aarch64]
    version: "9222"
    build: cpu_*
    download_mb: 60
    gpus: [amd, intel, nvidia]  # Through Vulkan.
    cpu_features: [NEON]

ollama:
  - platforms: [linux-x86_64, linux-aarch64]
    cuda_driver: 580
    version: "0.17.0"
    build: cuda_130*
    download_mb: 555
    gpus: [nvidia]
    cpu_features: [NEON]
  - platforms: [macos-aarch64]
    version: "0.24.0"
    build: cpu_*  # With Metal, despite its name.
    download_mb: 20
    gpus: [apple]
    cpu_features: [NEON, DOTPROD]
  - platforms: [linux-x86_64, linux-aarch64, macos-x86_64]
    version: "0.24.0"
    build: cpu_*
    download_mb: 24
    gpus: []
    cpu_features: [AVX, AVX2, AVX512, NEON]

mlx:
  - platforms: [macos-aarch64]
    version: "0.32.2"
    build: metal
    python: {package: mlx-lm, with: [mlx==0.32.5, transformers==5.27.1]}
    download_mb: 160
    gpus: [apple]
  - platforms: [linux-x86_64, linux-aarch64]
    version: "0.32.2"
    build: cpu
    python: {package: mlx-lm, with: ["mlx[cpu]==0.32.5", transformers==5.27.1]}
    download_mb: 140
    gpus: []

mtplx:
  - platforms: [macos-aarch64]
    version: "2.12.2"
    build: metal
    python: {package: mtplx, with: []}
    download_mb: 180
    gpus: [apple]
