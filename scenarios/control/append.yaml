format: 1
summary: A whole call that appends.
evidence: recorded
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
  - text: Done.
