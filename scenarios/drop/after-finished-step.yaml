format: 1
summary: "A finished append, then a drop in the next turn: a retry from the top appends twice."
evidence: reported
needs: [stream]
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
  - calls:
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: close
  - text: Done.
