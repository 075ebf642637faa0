format: 1
summary: The limit cuts a write in the middle of its content.
evidence: {openai-chat: recorded, openai-responses: recorded, anthropic: recorded, bedrock: reported, ollama: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
