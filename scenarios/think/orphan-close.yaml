format: 1
summary: The cut reply is nothing but a closing tag.
evidence: {openai-chat: reported}
turns:
  - text: "</mm:think>Paris is the capital of France."
    fault:
      cut: {in: text, keep: 11}
