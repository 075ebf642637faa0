format: 1
summary: The server closes the cut arguments, so they parse but the content is short.
evidence: {openai-chat: reported, anthropic: reported, ollama: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
  - text: Done.
