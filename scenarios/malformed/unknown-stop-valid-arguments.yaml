format: 1
summary: A cut call parses, under a stop value that no client knows.
evidence: {openai-chat: reported}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      end: unknown
  - text: Done.
