format: 1
summary: A whole call to a tool with no parameters has empty text for arguments.
evidence: reported
dialects: [openai-chat]
turns:
  - calls:
      - tool: no-args
    quirks: [blank_arguments]
  - text: Done.
