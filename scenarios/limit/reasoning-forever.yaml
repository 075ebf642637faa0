format: 1
summary: Reasoning uses the whole limit on every attempt.
evidence: {openai-chat: reported}
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      times: forever
  - text: Done.
