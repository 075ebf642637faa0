format: 1
summary: The reasoning is whole and signed, and the limit leaves no room for the call.
evidence: synthetic
dialects: [anthropic, bedrock]
turns:
  - reasoning: Let me weigh the options privately before I settle on a reply.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
  - text: Done.
