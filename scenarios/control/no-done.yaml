format: 1
summary: A finish reason, and then the body ends with no `[DONE]`.
evidence: synthetic
dialects: [openai-chat]
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [no_done]
  - text: Done.
    quirks: [no_done]
