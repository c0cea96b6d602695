# llm-bench's `full` selection: the catalogue but for ProgramBench, which grades submissions made elsewhere.
# Fields: docs/harnesses.md
name: full
suites:
  - kmmlu-pro
  - humaneval
  - mbpp
  - gsm8k
  - ifeval
  - gpqa
  - {name: mmlu-pro, limit: 1000}
  - sourceqa
  - memory-stability
harnesses:
  - bigcodebench_hard
  - terminal_bench
  - hrm8k
  - hellaswag
  - haerae
  - kobest
  - toxigen
  - livecodebench
  - bfcl
  - livebench_subset
