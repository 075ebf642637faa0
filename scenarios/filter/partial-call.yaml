format: 1
summary: A content filter stops a write part-way.
evidence: {openai-chat: reported, anthropic: documented}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: filtered
  - text: Done.
