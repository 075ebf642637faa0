format: 1
summary: The stream ends quietly in the reasoning, before any signature.
evidence: synthetic
needs: [stream]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      end: eof
  - text: Done.
