# Fitness profiles for `llmfleet recommend --profile NAME`, with AI_Eval's weights. Fields: docs/decisions.md
#
# Add your own to fitness.yaml in the home, in this form. A category is a skill or the name of a suite.

profiles:
  general: {text: 20, code: 25, document: 20, conversation: 15, structured: 20}
  rag-knowledge-engine: {text: 20, code: 15, document: 30, conversation: 10, structured: 25}
  code-assistant: {text: 20, code: 40, conversation: 20, structured: 20}
  document-processor: {text: 20, code: 10, document: 40, structured: 30}
  chat-application: {text: 30, code: 15, conversation: 40, structured: 15}
  data-pipeline: {text: 15, code: 20, document: 30, structured: 35}
