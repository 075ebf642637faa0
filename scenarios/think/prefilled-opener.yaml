format: 1
summary: The template wrote the opening tag, so a clean turn has only the closing one.
evidence: {openai-chat: documented, ollama: recorded}
turns:
  - text: "Let me weigh the options privately before I settle on a reply to this question.</think>\n\nParis is the capital of France."
