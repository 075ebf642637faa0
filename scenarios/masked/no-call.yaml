format: 1
summary: The finish says `tool_calls` with no call, and usage is at the limit.
evidence: reported
dialects: [openai-chat]
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: dropped
      reported: tool_calls
  - text: Done.
