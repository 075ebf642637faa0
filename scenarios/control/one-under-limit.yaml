format: 1
summary: A whole call that used one token less than the limit.
evidence: {openai-chat: recorded}
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [one_under_limit]
  - text: Done.
