# The memory that GPUs are sold with, in GB, for `llmfleet predict --chip`. The names are those of
# agent/hardware/src/peaks.csv, which has the sizes that bandwidth depends on. Figures: TechPowerUp and resellers.

6: [GeForce RTX 3060 Laptop GPU]
8: [GeForce RTX 2080 SUPER, GeForce RTX 3060 Ti, GeForce RTX 3070, GeForce RTX 4060, GeForce RTX 4060 Ti,
  GeForce RTX 5060, GeForce RTX 5060 Ti, GeForce RTX 4060 Laptop GPU, GeForce RTX 4070 Laptop GPU,
  GeForce RTX 5060 Laptop GPU, GeForce RTX 5070 Laptop GPU, Radeon RX 7600, Arc A750]
10: [Arc B570]
11: [GeForce GTX 1080 Ti, GeForce RTX 2080 Ti]
12: [GeForce RTX 3080 Ti, GeForce RTX 4070, GeForce RTX 4070 SUPER, GeForce RTX 4070 Ti, GeForce RTX 5070,
  GeForce RTX 4080 Laptop GPU, GeForce RTX 5070 Ti Laptop GPU, Radeon RX 6700 XT, Radeon RX 7700 XT, Arc B580]
16: [GeForce RTX 4060 Ti, GeForce RTX 4070 Ti SUPER, GeForce RTX 4080, GeForce RTX 4080 SUPER,
  GeForce RTX 5060 Ti, GeForce RTX 5070 Ti, GeForce RTX 5080, GeForce RTX 4090 Laptop GPU,
  GeForce RTX 5080 Laptop GPU, RTX A4000, Tesla T4, Radeon RX 6800 XT, Radeon RX 6900 XT, Radeon RX 7800 XT,
  Radeon RX 7900 GRE, Radeon RX 9060 XT, Radeon RX 9070, Radeon RX 9070 XT, Arc Pro B50]
20: [RTX 4000 Ada Generation, RTX 4000 SFF Ada Generation, Radeon RX 7900 XT]
24: [GeForce RTX 3090, GeForce RTX 3090 Ti, GeForce RTX 4090, GeForce RTX 5090 Laptop GPU, RTX A5000,
  Tesla P40, A10, A10G, L4, Radeon RX 7900 XTX, Arc Pro B60]
32: [GeForce RTX 5090, RTX 5000 Ada Generation, Tesla V100-SXM2-32GB, Jetson AGX Orin, Radeon AI PRO R9700,
  Instinct MI100]
40: [A100-PCIE-40GB, A100-SXM4-40GB]
48: [RTX A6000, RTX 6000 Ada Generation, RTX PRO 5000 Blackwell, A40, L40S, Radeon PRO W7900]
64: [Jetson AGX Orin, Instinct MI210]
80: [A100 80GB PCIe, A100-SXM4-80GB, H100 PCIe, H100 80GB HBM3]
94: [H100 NVL]
96: [RTX PRO 6000 Blackwell Workstation Edition, RTX PRO 6000 Blackwell Max-Q Workstation Edition]
128: [GB10, Jetson AGX Thor]
141: [H200, H200 NVL]
180: [B200]
192: [Instinct MI300X]
256: [Instinct MI325X]
288: [Instinct MI355X]
