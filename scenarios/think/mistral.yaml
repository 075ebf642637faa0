format: 1
summary: Mistral's `[THINK]` spelling.
evidence: {openai-chat: documented, ollama: documented}
turns:
  - text: "[THINK]Let me weigh the options privately before I settle on a reply to this question.[/THINK]Paris is the capital of France."
