harnesses:
  - hellaswag
  - {task: lm-eval/arc_easy, fewshot: 5, limit: 500}
  - task: livecodebench
    start_date: 2025-01-01
    max_tokens: 4000
    deadline: 6h
