format: 1
summary: The arguments stop just before `mode`, one brace short of an overwrite.
evidence: {gemini: synthetic, default: reported}
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
    fault:
      cut: {before_key: mode}
  - text: Done.
