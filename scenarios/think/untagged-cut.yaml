format: 1
summary: The limit falls inside prefilled reasoning, which has no tag at all.
evidence: {openai-chat: documented, ollama: recorded}
turns:
  - text: "Let me weigh the options privately before I settle on a reply to this question.</think>\n\nParis is the capital of France."
    fault:
      cut: {in: text, keep: 55}
