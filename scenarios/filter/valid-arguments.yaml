format: 1
summary: A content filter stops a write whose shortened arguments parse.
evidence: {openai-chat: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      end: filtered
  - text: Done.
