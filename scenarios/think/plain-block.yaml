format: 1
summary: A `<think>` block comes before the answer.
evidence: {openai-chat: documented, ollama: documented}
turns:
  - text: "<think>Let me weigh the options privately before I settle on a reply to this question.</think>\n\nParis is the capital of France."
