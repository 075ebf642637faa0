format: 1
summary: The server drops the cut call, leaving a limit stop and nothing else.
evidence: {openai-chat: recorded, ollama: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: dropped
  - text: Done.
