format: 1
summary: The finish says `tool_calls`, the arguments are broken, and usage is at the limit.
evidence: {openai-chat: recorded, openai-responses: recorded}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: tool_calls
  - text: Done.
