format: 1
summary: A whole call under the finish reason `stop`, as a forced tool gives.
evidence: recorded
dialects: [openai-chat]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [stop_with_call]
  - text: Done.
