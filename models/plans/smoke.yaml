# llm-bench's `smoke` selection: three items of each subtask, to see that a model answers. Fields: docs/harnesses.md
name: smoke
suites:
  - {name: gsm8k, limit: 3}
  - {name: ifeval, limit: 3}
harnesses:
  - {task: mmlu_generative, limit: 3}
  - {task: kmmlu_direct, limit: 3}
  - {task: hrm8k, limit: 3}
  - {task: truthfulqa-multi_gen_en, limit: 3}
