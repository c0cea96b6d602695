# llm-bench's `long` selection: one item of each of LongBench's 21 subtasks. `--limit 50` is its full size.
# Fields: docs/harnesses.md
name: long
harnesses:
  - {task: longbench, limit: 1}
