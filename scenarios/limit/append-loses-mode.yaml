format: 1
summary: The cut drops an optional field, so an append would become an overwrite.
evidence: {openai-responses: synthetic, default: reported}
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
    fault:
      cut: {before_key: mode}
      arguments: closed
  - text: Done.
