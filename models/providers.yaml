# Each provider's address, key and parameter rules. docs/providers.md explains the fields.
# A dotted name is a nested field. The values of a thinking field are tried in order, until one is not refused.

openai-compatible:
  api: openai
  forcing: {ignore_eos: true}
  fields: &usage {stream_options.include_usage: true}
  thinking_off:
    chat_template_kwargs.enable_thinking: [false]
    reasoning_effort: &least [none, minimal, low]
  thinking_on:
    chat_template_kwargs.enable_thinking: [true]
    reasoning_effort: [medium]
  thinking_effort: &template_effort
    chat_template_kwargs.enable_thinking: [true]
    reasoning_effort: ["{effort}"]

openai:
  aliases: [openai-chat]
  api: openai
  url: https://api.openai.com/v1
  hosts: [api.openai.com]
  key_env: OPENAI_API_KEY
  elsewhere: openai-compatible
  rename: &newer_limit {max_tokens: max_completion_tokens}
  fields: *usage
  thinking_off: &least_effort {reasoning_effort: *least}
  thinking_on: &medium_effort {reasoning_effort: [medium]}
  thinking_effort: &effort {reasoning_effort: ["{effort}"]}

openai-completions:
  aliases: [completions]
  api: completions
  url: https://api.openai.com/v1
  hosts: [api.openai.com]
  key_env: OPENAI_API_KEY
  fields: *usage
  forcing: {ignore_eos: true}

azure:
  aliases: [azure-openai]
  api: openai
  path: /openai/v1
  hosts: ["*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"]
  key_env: AZURE_OPENAI_API_KEY
  key_header: api-key
  rename: *newer_limit
  fields: *usage
  thinking_off: *least_effort
  thinking_on: *medium_effort
  thinking_effort: *effort

openrouter:
  api: openai
  url: https://openrouter.ai/api/v1
  path: /api/v1
  hosts: [openrouter.ai]
  key_env: OPENROUTER_API_KEY
  fields: *usage
  thinking_off: {reasoning: [{effort: none}, {effort: minimal}]}
  thinking_on: {reasoning: [{enabled: true}]}
  thinking_effort: {reasoning: [{effort: "{effort}"}]}

groq:
  api: openai
  url: https://api.groq.com/openai/v1
  path: /openai/v1
  hosts: [api.groq.com]
  key_env: GROQ_API_KEY
  rename: *newer_limit
  fields: *usage
  thinking_off: {reasoning_effort: [none, low]}
  thinking_on: {reasoning_effort: [medium, default]}
  thinking_effort: *effort

mistral:
  api: openai
  url: https://api.mistral.ai/v1
  hosts: [api.mistral.ai, api.eu.mistral.ai, api.us.mistral.ai]
  key_env: MISTRAL_API_KEY
  rename: {seed: random_seed}
  call_id_length: 9
  thinking_off: {reasoning_effort: [none]}
  thinking_on: {reasoning_effort: [high]}
  thinking_effort: *effort

deepseek:
  api: openai
  url: https://api.deepseek.com/v1
  hosts: [api.deepseek.com]
  key_env: DEEPSEEK_API_KEY
  fields: *usage
  # It refuses a turn without its reasoning, which is not kept.
  replies_with_tools: {reasoning_content: " "}
  thinking_off: {thinking.type: [disabled]}
  thinking_on: {thinking.type: [enabled]}
  thinking_effort: {thinking.type: [enabled], reasoning_effort: ["{effort}"]}

vllm:
  api: openai
  url: http://localhost:8000/v1
  fields: &running_usage
    stream_options.include_usage: true
    stream_options.continuous_usage_stats: true
    # Otherwise the model's generation_config.json may set one.
    repetition_penalty: 1
  forcing: {ignore_eos: true}
  uncached: {cache_salt: "{unique}"}
  thinking_off: {chat_template_kwargs.enable_thinking: [false], reasoning_effort: [none, low]}
  thinking_on: &template_on {chat_template_kwargs.enable_thinking: [true]}
  thinking_effort: *template_effort

sglang:
  api: openai
  url: http://localhost:30000/v1
  fields: *running_usage
  forcing: {ignore_eos: true}
  uncached: {cache_salt: "{unique}"}
  thinking_off: {chat_template_kwargs.enable_thinking: [false], reasoning_effort: [none, low]}
  thinking_on: *template_on
  thinking_effort: *template_effort

lm-studio:
  api: openai
  url: http://localhost:1234/v1
  fields: {stream_options.include_usage: true, repeat_penalty: 1}
  thinking_off: *least_effort
  thinking_on: *medium_effort
  thinking_effort: *effort

llama.cpp:
  aliases: [llama-server]
  api: openai
  url: http://localhost:8080/v1
  fields: *usage
  # The cheapest greedy chain: one pass over the vocabulary, and no softmax of it.
  greedy: {samplers: [top_k], top_k: 1}
  forcing: {ignore_eos: true}
  uncached: {cache_prompt: false}
  thinking_off: {chat_template_kwargs: [{enable_thinking: false, reasoning_effort: low}]}
  thinking_on: *template_on
  thinking_effort: {chat_template_kwargs: [{enable_thinking: true, reasoning_effort: "{effort}"}]}

ollama:
  api: ollama
  url: http://localhost:11434
  path: ""
  hosts: [ollama.com]
  key_env: OLLAMA_API_KEY
  # No penalties, whatever the model's own parameters say.
  fields: {options.repeat_penalty: 1, options.presence_penalty: 0, options.frequency_penalty: 0}
  greedy: {options.top_k: 1}
  thinking_off: {think: [false]}
  thinking_on: {think: [true]}
  thinking_effort: {think: ["{effort}", true]}

anthropic:
  api: anthropic
  url: https://api.anthropic.com/v1
  hosts: [api.anthropic.com]
  key_env: ANTHROPIC_API_KEY
  key_header: x-api-key
  headers: {anthropic-version: "2023-06-01"}
  cached: {cache_control: {type: ephemeral}}
  thinking_off: {thinking: [{type: disabled}, {type: between_tools}]}
  thinking_least: {output_config.effort: low}
  thinking_on:
    thinking: &claude_thinking [{type: adaptive}, {type: enabled, budget_tokens: "{budget}"}]
  thinking_effort: {thinking: *claude_thinking, output_config.effort: ["{effort}"]}

gemini:
  aliases: [google]
  api: gemini
  url: https://generativelanguage.googleapis.com/v1beta
  path: /v1beta
  hosts: [generativelanguage.googleapis.com]
  key_env: GEMINI_API_KEY
  key_header: x-goog-api-key
  thinking_off:
    generationConfig.thinkingConfig:
      [{thinkingBudget: 0}, {thinkingLevel: minimal}, {thinkingLevel: low}, {thinkingBudget: 128}]
  thinking_on:
    generationConfig.thinkingConfig: [{includeThoughts: true, thinkingBudget: -1}, {includeThoughts: true}]
  thinking_effort:
    generationConfig.thinkingConfig:
      [{includeThoughts: true, thinkingLevel: "{effort}"}, {includeThoughts: true, thinkingBudget: "{budget}"}]

cohere:
  api: cohere
  url: https://api.cohere.com/v2
  path: /v2
  hosts: [api.cohere.com, api.cohere.ai]
  key_env: CO_API_KEY
  rename: {top_p: p, stop: stop_sequences}
  thinking_off: {thinking: [{type: disabled}]}
  thinking_on: {thinking: [{type: enabled}]}
  thinking_effort: {thinking: [{type: enabled, token_budget: "{budget}"}]}

bedrock:
  api: bedrock
  url: https://bedrock-runtime.{region}.amazonaws.com
  path: ""
  hosts: ["bedrock-runtime.*-*.amazonaws.com"]
  key_env: AWS_BEARER_TOKEN_BEDROCK
  thinking_off:
    additionalModelRequestFields:
      [{thinking: {type: disabled}}, {thinking: {type: between_tools}}, {output_config: {effort: low}}]
  thinking_on:
    additionalModelRequestFields:
      - {thinking: {type: adaptive}}
      - {thinking: {type: enabled, budget_tokens: "{budget}"}}
      - {reasoningConfig: {type: enabled, maxReasoningEffort: medium}}
      - {reasoning_effort: medium}
  thinking_effort:
    additionalModelRequestFields:
      - {thinking: {type: adaptive}, output_config: {effort: "{effort}"}}
      - {thinking: {type: enabled, budget_tokens: "{budget}"}}
      - {reasoningConfig: {type: enabled, maxReasoningEffort: "{effort}"}}
      - {reasoning_effort: "{effort}"}
