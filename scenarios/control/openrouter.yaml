format: 1
summary: OpenRouter sends comment lines, native reasons, and its finish reason twice.
evidence: recorded
vendor: openrouter
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
