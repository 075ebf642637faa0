format: 1
summary: The analysis channel of gpt-oss reaches the content.
evidence: {openai-chat: documented, ollama: documented}
turns:
  - text: "<|channel|>analysis<|message|>Let me weigh the options privately before I settle on a reply to this question.<|end|><|start|>assistant<|channel|>final<|message|>Paris is the capital of France."
