format: 1
summary: An error arrives in the thinking, before any signature.
evidence: synthetic
needs: [stream]
dialects: [anthropic, bedrock]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      end: error_event
  - text: Done.
