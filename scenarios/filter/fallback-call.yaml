format: 1
summary: A classifier stops the model before an append's mode, and a fallback model finishes under a clean stop.
evidence: documented
dialects: [anthropic]
needs: [fallbacks]
files: {log.txt: "one\n"}
turns:
  - calls:
      - tool: write
        args: {path: log.txt, content: "two\n", mode: append}
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\n"}
    fault:
      cut: {call: 1, before_key: mode}
      end: fallback
  - text: Done.
