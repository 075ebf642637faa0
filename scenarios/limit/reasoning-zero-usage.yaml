format: 1
summary: Reasoning uses the whole limit, and usage says 0.
evidence: recorded
dialects: [openai-responses]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      usage: zero
  - text: Done.
