format: 1
summary: The cut call arrives with `{}` for arguments.
evidence: {openai-chat: reported, anthropic: recorded}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
      arguments: empty
  - text: Done.
