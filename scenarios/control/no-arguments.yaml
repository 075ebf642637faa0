format: 1
summary: A whole call to a tool that takes no arguments.
evidence: recorded
turns:
  - calls:
      - tool: no-args
  - text: Done.
