format: 1
summary: Every optional field is present and empty, a blank `function_call` among them.
evidence: recorded
dialects: [openai-chat]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [blank_fields]
  - text: Done.
    quirks: [blank_fields]
