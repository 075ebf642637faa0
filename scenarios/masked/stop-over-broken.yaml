format: 1
summary: The finish says `stop` over arguments that end in mid-string.
evidence: reported
dialects: [openai-chat]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: stop
  - text: Done.
