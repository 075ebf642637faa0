format: 1
summary: A whole call to a tool that takes no arguments.
evidence: {anthropic: recorded, default: documented}
turns:
  - calls:
      - tool: no-args
  - text: Done.
