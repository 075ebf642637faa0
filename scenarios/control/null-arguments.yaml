format: 1
summary: A whole call to a tool with no parameters has `null` for arguments.
evidence: recorded
dialects: [openai-chat]
turns:
  - calls:
      - tool: no-args
    quirks: [null_arguments]
  - text: Done.
