format: 1
summary: Reasoning, signed where the wire signs it, before a whole call.
evidence: {anthropic: recorded, default: documented}
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
