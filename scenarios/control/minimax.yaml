format: 1
summary: MiniMax puts its reasoning inline, before a whole call.
evidence: synthetic
vendor: minimax
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
