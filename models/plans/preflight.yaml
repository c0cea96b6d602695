# llm-bench's preflight: two items of each lm-eval task, before a night is spent on them. Run it on one capable
# variant, as in `llmfleet sweep preflight --variant KEY`. An error fails it, and so does a score of only zeros.
name: preflight
max_age: 1h
harnesses:
  - {task: lm-eval/gsm8k_cot_zeroshot, limit: 2, must_score: true}
  - {task: lm-eval/hrm8k, limit: 2, must_score: true}
  - {task: lm-eval/leaderboard_ifeval, limit: 2, must_score: true}
  - {task: lm-eval/leaderboard_gpqa_diamond, limit: 2, must_score: true}
  - {task: lm-eval/leaderboard_mmlu_pro, limit: 2, must_score: true}
  - {task: lm-eval/hellaswag, limit: 2, must_score: true}
  - {task: lm-eval/haerae, limit: 2, must_score: true}
  - {task: lm-eval/kobest, limit: 2, must_score: true}
  - {task: lm-eval/toxigen, limit: 2}
