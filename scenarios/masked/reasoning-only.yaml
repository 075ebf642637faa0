format: 1
summary: Reasoning uses up the limit, and the empty reply says `stop`.
evidence: {openai-chat: reported}
needs: [limit]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      reported: stop
  - text: Done.
