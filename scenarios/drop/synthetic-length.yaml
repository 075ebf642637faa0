format: 1
summary: A gateway turns a dropped stream into `length`, with no usage.
evidence: reported
dialects: [openai-chat]
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: eof
      reported: output_limit
      usage: absent
  - text: Done.
