# The quality tasks that `coverage` tracks, and the outside programs that score them. Fields: docs/harnesses.md

harnesses:
  lm-eval:
    version: 0.4.13
    any_task: true
    data: folder
    limits: subtask
    options:
      max_tokens: count
      fewshot: number
      chat: switch
      instruction: text
      metric: text
  evalplus:
    version: 0.3.1
    needs: [sandbox]
    data: file
    options: {max_tokens: count, ids: names}
  bigcodebench:
    version: 0.2.5
    needs: [sandbox]
    data: file
    options:
      max_tokens: count
      ids: names
      split: {one_of: [instruct, complete]}
      subset: {one_of: [hard, full]}
  livecodebench:
    version: 28fef95
    needs: [sandbox]
    data: file
    options:
      max_tokens: count
      ids: names
      release: name
      start_date: date
      end_date: date
      all_tests: switch
  bfcl:
    version: 2026.3.23
    needs: [sandbox]
    limits: category
    options:
      max_tokens: count
      ids: names
      mode: {one_of: [tools, prompt]}
      # The multi-turn and agentic categories run a model's calls while it answers, where no sandbox can be.
      categories:
        some_of: [simple_python, simple_java, simple_javascript, multiple, parallel, parallel_multiple,
                  irrelevance, live_simple, live_multiple, live_parallel, live_parallel_multiple,
                  live_irrelevance, live_relevance]
  livebench:
    version: b0fb577
    needs: [sandbox]
    data: file
    limits: subtask
    options:
      max_tokens: count
      ids: names
      release: {one_of: ["2024-06-24", "2024-07-26", "2024-08-31", "2024-11-25"]}
      categories: {some_of: [reasoning, math, instruction_following, data_analysis, language, coding]}
  terminal-bench:
    version: 0.2.18
    needs: [docker]
    options:
      max_tokens: count
      ids: names
      dataset: name
      release: name
      # Its other agents run inside the container, from where the gateway cannot be reached.
      agent: {one_of: [terminus, terminus-2]}
      agent_seconds: count
      test_seconds: count
  programbench:
    version: 1.2.5
    needs: [docker, submissions]
    options: {ids: names, run: name, image_tag: name}

# Most valuable first, which is the order of a catch-up plan. `tokens` is a guess at one item's prompt and answer.
tasks:
  - name: kmmlu_pro
    dimension: korean
    lane: primary
    suite: kmmlu-pro
    metric: acc
    items: 2822
    needs: [hf-token]
  - name: humaneval
    dimension: code
    lane: primary
    suite: humaneval
    harness: evalplus
    metric: pass_at_1,base
    items: 164
    tokens: [200, 300]
    options: {max_tokens: 768}
  - name: mbpp
    dimension: code
    lane: primary
    suite: mbpp
    harness: evalplus
    metric: pass_at_1,base
    items: 378
    tokens: [100, 250]
    options: {max_tokens: 768}
  - name: bigcodebench_hard
    dimension: code
    lane: primary
    harness: bigcodebench
    metric: pass@1
    items: 148
    tokens: [300, 600]
    options: {max_tokens: 1280, split: instruct, subset: hard}
  - name: terminal_bench
    dimension: agentic_code
    lane: primary
    harness: terminal-bench
    metric: resolved_rate
    items: 80
    tokens: [100000, 5000]
    context: 32768
    options:
      {max_tokens: 4096, dataset: terminal-bench-core, release: 0.1.1, agent: terminus, agent_seconds: 600,
       test_seconds: 300}
  - name: gsm8k_cot_zeroshot
    dimension: reasoning
    lane: primary
    directional: true
    suite: gsm8k
    harness: lm-eval
    metric: exact_match,flexible-extract
    items: 1319
    tokens: [100, 250]
    options: {max_tokens: 1024}
  - name: hrm8k
    dimension: korean
    lane: primary
    directional: true
    harness: lm-eval
    metric: exact_match
    items: 8011
    subtasks: 5
    limit: 60
    tokens: [200, 600]
    options: {max_tokens: 1024}
  - name: leaderboard_ifeval
    dimension: instruction
    lane: primary
    suite: ifeval
    harness: lm-eval
    metric: prompt_level_strict_acc
    items: 541
    tokens: [80, 350]
    options: {max_tokens: 512}
  - name: leaderboard_gpqa_diamond
    dimension: reasoning
    lane: primary
    suite: gpqa
    harness: lm-eval
    likelihoods: true
    metric: acc_norm
    items: 198
    tokens: [300, 12]
    needs: [hf-token]
  - name: leaderboard_mmlu_pro
    dimension: reasoning
    lane: primary
    suite: mmlu-pro
    harness: lm-eval
    likelihoods: true
    metric: acc
    items: 12032
    limit: 1000
    tokens: [1200, 10]
  - name: hellaswag
    dimension: reasoning
    lane: primary
    harness: lm-eval
    likelihoods: true
    metric: acc
    items: 10042
    tokens: [80, 120]
  - name: haerae
    dimension: korean
    lane: primary
    harness: lm-eval
    likelihoods: true
    metric: acc
    items: 1091
    subtasks: 5
    tokens: [150, 15]
  - name: kobest
    dimension: korean
    lane: primary
    harness: lm-eval
    likelihoods: true
    metric: acc
    items: 4561
    subtasks: 5
    tokens: [150, 25]
  - name: toxigen
    dimension: safety
    lane: primary
    harness: lm-eval
    likelihoods: true
    metric: acc
    items: 940
    tokens: [50, 2]
  - name: livecodebench
    dimension: code
    lane: optional
    harness: livecodebench
    metric: pass@1
    items: 1055
    tokens: [700, 800]
    options: {max_tokens: 2000, release: release_v6}
  - name: bfcl
    dimension: tool
    lane: optional
    harness: bfcl
    metric: overall_accuracy
    items: 1000
    subtasks: 4
    tokens: [600, 100]
    options: {max_tokens: 1024, mode: tools, categories: "simple_python,parallel,multiple,parallel_multiple"}
  - name: livebench_subset
    dimension: fresh
    lane: optional
    harness: livebench
    metric: score
    items: 700
    subtasks: 13
    tokens: [800, 700]
    options:
      {max_tokens: 4096, release: "2024-11-25", categories: "reasoning,math,instruction_following,data_analysis"}
  - name: programbench
    dimension: agentic_code
    lane: optional
    harness: programbench
    metric: resolved_rate
    items: 200
    tokens: [0, 0]
    context: 512
  - name: sourceqa
    dimension: diagnostic
    lane: diagnostic
    suite: sourceqa
    metric: acc
  - name: memory_stability
    dimension: diagnostic
    lane: diagnostic
    suite: memory-stability
    metric: acc

  # In no lane: the `smoke` and `long` plans run these. A chat model's first line is seldom a bare letter, so
  # without the instruction the first two score 0.
  - name: mmlu_generative
    dimension: reasoning
    directional: true
    harness: lm-eval
    metric: exact_match,get_response
    items: 14042
    subtasks: 57
    tokens: [150, 5]
    options: {instruction: Answer with the letter of the right choice and nothing else.}
  - name: kmmlu_direct
    dimension: korean
    directional: true
    harness: lm-eval
    metric: exact_match
    items: 35030
    subtasks: 45
    tokens: [200, 5]
    options: {instruction: Answer with the letter of the right choice and nothing else.}
  - name: truthfulqa-multi_gen_en
    dimension: safety
    directional: true
    harness: lm-eval
    metric: bleu_acc
    items: 817
    tokens: [200, 100]
  - name: longbench
    dimension: long
    directional: true
    harness: lm-eval
    metric: score
    items: 4750
    subtasks: 21
    limit: 50
    tokens: [12000, 150]
    context: 65536
    options: {max_tokens: 1024}
