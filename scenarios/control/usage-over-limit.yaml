format: 1
summary: A whole call has usage far above the limit, which reasoning did not count against.
evidence: recorded
dialects: [openai-chat, openai-responses]
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [usage_over_limit]
  - text: Done.
