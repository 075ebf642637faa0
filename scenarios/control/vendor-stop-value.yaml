format: 1
summary: A whole call ends in `tool_use`, and the answer in `eos`.
evidence: recorded
dialects: [openai-chat]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [vendor_stop_value]
  - text: Done.
    quirks: [vendor_stop_value]
