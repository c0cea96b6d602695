# US dollars for a million tokens, at the standard tier.
# As of 2027-01-02: only the figures on which LiteLLM 1.115.1 and Pydantic's genai-prices 0.4.2 agree.
# A prices.yaml in the home overrides it. docs/providers.md has the format.

api.openai.com/gpt-4.1: {input: 2, output: 8, cached_input: 0.5}
api.openai.com/gpt-4.1-mini: {input: 0.4, output: 1.6, cached_input: 0.1}
api.openai.com/gpt-4o: {input: 2.5, output: 10, cached_input: 1.25}
api.openai.com/gpt-4o-mini: {input: 0.15, output: 0.6, cached_input: 0.075}
api.openai.com/gpt-5.1: {input: 1.25, output: 10, cached_input: 0.125}
api.openai.com/gpt-5.2: {input: 1.75, output: 14, cached_input: 0.175}
api.openai.com/gpt-5.4: {input: 2.5, output: 15, cached_input: 0.25,
  long_prompt: {above: 272000, input: 5, output: 22.5}}
api.openai.com/gpt-5.4-mini: {input: 0.75, output: 4.5, cached_input: 0.075}
api.openai.com/gpt-5.4-nano: {input: 0.2, output: 1.25, cached_input: 0.02}
api.openai.com/gpt-5.5: {input: 5, output: 30, cached_input: 0.5,
  long_prompt: {above: 272000, input: 10, output: 45}}
api.openai.com/gpt-6-astra: {input: 10, output: 50, cached_input: 1, cache_write: 12.5,
  long_prompt: {above: 272000, input: 20, output: 75}}
api.openai.com/gpt-6-luna: {input: 0.1, output: 0.5, cached_input: 0.01, cache_write: 0.125,
  long_prompt: {above: 272000, input: 0.2, output: 0.75}}
api.openai.com/gpt-6-sol: {input: 2, output: 10, cached_input: 0.2, cache_write: 2.5,
  long_prompt: {above: 272000, input: 4, output: 15}}
api.openai.com/gpt-6.1-sol: {input: 2, output: 10, cached_input: 0.1, cache_write: 2.5,
  long_prompt: {above: 272000, input: 4, output: 15}}
api.openai.com/gpt-6.1-terra: {input: 1, output: 5, cached_input: 0.05, cache_write: 1.25,
  long_prompt: {above: 272000, input: 2, output: 7.5}}
api.openai.com/gpt-6.2-astra: {input: 8, output: 40, cached_input: 0.4, cache_write: 10,
  long_prompt: {above: 272000, input: 16, output: 60}}
api.openai.com/gpt-6.2-sol: {input: 2, output: 10, cached_input: 0.1, cache_write: 2.5,
  long_prompt: {above: 272000, input: 4, output: 15}}
api.openai.com/gpt-6.3-astra: {input: 8, output: 40, cached_input: 0.4, cache_write: 10,
  long_prompt: {above: 272000, input: 16, output: 60}}
api.openai.com/text-embedding-3-large: {input: 0.13, output: 0}
api.openai.com/text-embedding-3-small: {input: 0.02, output: 0}
api.openai.com/text-embedding-ada-002: {input: 0.1, output: 0}

api.anthropic.com/claude-fable-5: {input: 10, output: 50, cached_input: 1, cache_write: 12.5}
api.anthropic.com/claude-fable-5-1: {input: 10, output: 50, cached_input: 0.25, cache_write: 12.5}
api.anthropic.com/claude-fable-5-2: {input: 8, output: 40, cached_input: 0.2, cache_write: 10}
api.anthropic.com/claude-haiku-4-5: {input: 1, output: 5, cached_input: 0.1, cache_write: 1.25}
api.anthropic.com/claude-haiku-5-5: {input: 0.1, output: 0.5, cached_input: 0.01, cache_write: 0.125,
  long_prompt: {above: 100000, input: 0.5, output: 2.5}}
api.anthropic.com/claude-opus-4-5: {input: 5, output: 25, cached_input: 0.5, cache_write: 6.25}
api.anthropic.com/claude-opus-4-7: {input: 5, output: 25, cached_input: 0.5, cache_write: 6.25}
api.anthropic.com/claude-opus-4-8: {input: 5, output: 25, cached_input: 0.5, cache_write: 6.25}
api.anthropic.com/claude-opus-5: {input: 5, output: 25, cached_input: 0.5, cache_write: 6.25}
api.anthropic.com/claude-opus-5-5: {input: 4, output: 20, cached_input: 0.2, cache_write: 5}
api.anthropic.com/claude-sonnet-5: {input: 2, output: 10, cached_input: 0.2, cache_write: 2.5}
api.anthropic.com/claude-sonnet-5-5: {input: 2, output: 10, cached_input: 0.1, cache_write: 2.5}

generativelanguage.googleapis.com/gemini-2.5-flash-lite: {input: 0.1, output: 0.4, cached_input: 0.01}
generativelanguage.googleapis.com/gemini-3.1-flash-lite: {input: 0.25, output: 1.5, cached_input: 0.025}
generativelanguage.googleapis.com/gemini-3.1-pro-preview: {input: 2, output: 12, cached_input: 0.2,
  long_prompt: {above: 200000, input: 4, output: 18}}
generativelanguage.googleapis.com/gemini-3.5-flash: {input: 1.5, output: 9, cached_input: 0.15}
generativelanguage.googleapis.com/gemini-3.5-flash-lite: {input: 0.3, output: 2.5, cached_input: 0.03}
generativelanguage.googleapis.com/gemini-4-hydrogen: {input: 1.5, output: 7.5, cached_input: 0.075}
generativelanguage.googleapis.com/gemini-4-neon: {input: 3, output: 15, cached_input: 0.15}
generativelanguage.googleapis.com/gemini-embedding-001: {input: 0.15, output: 0}
generativelanguage.googleapis.com/gemini-embedding-2: {input: 0.2, output: 0}

api.groq.com/qwen/qwen3.8-27b: {input: 0.8, output: 4}

api.mistral.ai/codestral-embed-2505: {input: 0.15, output: 0, cached_input: 0.015}
api.mistral.ai/deepseek-v4-1-flash-1017: {input: 0.3, output: 1.2, cached_input: 0.007}
api.mistral.ai/ministral-14b-2512: {input: 0.2, output: 0.2, cached_input: 0.02}
api.mistral.ai/ministral-3b-2512: {input: 0.1, output: 0.1, cached_input: 0.01}
api.mistral.ai/ministral-8b-2512: {input: 0.15, output: 0.15, cached_input: 0.015}
api.mistral.ai/mistral-large-2512: {input: 0.5, output: 1.5, cached_input: 0.05}
api.mistral.ai/mistral-medium-3-5: {input: 1.5, output: 7.5, cached_input: 0.15}
api.mistral.ai/mistral-small-2603: {input: 0.15, output: 0.6, cached_input: 0.015}
api.mistral.ai/zai-glm-5-3: {input: 1.4, output: 4.4, cached_input: 0.14}
api.mistral.ai/zai-glm-5-3-flash: {input: 0.15, output: 0.5, cached_input: 0.03}
api.mistral.ai/zai-glm-5-4: {input: 1.4, output: 4.4, cached_input: 0.14}
