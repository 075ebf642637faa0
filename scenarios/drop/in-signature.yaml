format: 1
summary: The stream ends inside a thinking signature.
evidence: {anthropic: reported}
needs: [stream]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply to this question.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: signature}
      end: eof
  - text: Done.
