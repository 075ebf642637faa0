format: 1
summary: The limit falls inside an open think block.
evidence: {openai-chat: reported}
turns:
  - text: "<think>Let me weigh the options privately before I settle on a reply to this question.</think>Paris is the capital of France."
    fault:
      cut: {in: text, keep: 60}
