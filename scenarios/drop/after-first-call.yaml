format: 1
summary: The stream ends in the second call, after a whole append.
evidence: synthetic
needs: [stream]
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: eof
  - text: Done.
