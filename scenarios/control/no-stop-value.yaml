format: 1
summary: Whole replies have usage and no stop value.
evidence: recorded
dialects: [openai-chat]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [no_stop_value]
  - text: Done.
    quirks: [no_stop_value]
