format: 1
summary: "A whole append, then a cut call: running the batch again would append twice."
evidence: {openai-chat: recorded, openai-responses: reported}
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
