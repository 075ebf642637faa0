format: 1
summary: The arguments parse and usage is low; only a native field shows the cut.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      reported: tool_calls
      native: true
      usage: counted
  - text: Done.
