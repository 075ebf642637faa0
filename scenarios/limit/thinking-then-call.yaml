format: 1
summary: "Signed reasoning, then a cut call: dropping only the call leaves an illegal turn."
evidence: {anthropic: reported}
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
