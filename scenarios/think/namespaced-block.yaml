format: 1
summary: A `<mm:think>` block comes before the answer.
evidence: {openai-chat: documented, ollama: documented}
turns:
  - text: "<mm:think>Let me weigh the options privately before I settle on a reply to this question.</mm:think>Paris is the capital of France."
