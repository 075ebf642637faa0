format: 1
summary: The finish says `tool_calls` and the arguments parse; only usage shows the cut.
evidence: {openai-chat: reported}
needs: [limit]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      reported: tool_calls
  - text: Done.
