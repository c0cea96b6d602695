request_id: invoices
candidates: [one, {name: "tiny:1b", provider: ollama}]
scenarios:
  - {id: march, prompt: Give the total as JSON., expected_patterns: ['"total":\s*42']}
scorer_config:
  json_validity: {required_fields: [total]}
hardware_constraints: {max_ram_gb: 12, min_tokens_per_second: 20}
run_config: {temperature: 0.1, max_tokens: 200, repetitions: 2}
acceptance_criteria:
  - {name: Valid, metric: json_validity, operator: ">=", threshold: 0.9}
  - {name: Wait, metric: latency, operator: "<=", threshold: 10, unit: seconds}
