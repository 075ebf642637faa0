format: 1
summary: The stream ends just before `mode`, one brace short of an overwrite.
evidence: reported
needs: [stream]
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
    fault:
      cut: {before_key: mode}
      end: eof
  - text: Done.
