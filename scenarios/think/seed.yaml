format: 1
summary: Seed's `<seed:think>` spelling.
evidence: {openai-chat: documented, ollama: documented}
turns:
  - text: "<seed:think>Let me weigh the options privately before I settle on a reply to this question.</seed:think>Paris is the capital of France."
