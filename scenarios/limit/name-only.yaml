format: 1
summary: The limit falls right after the tool's name, so the arguments are an empty string.
evidence: {openai-chat: recorded, openai-responses: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
  - text: Done.
