format: 1
summary: OpenRouter ends a call with a chunk that holds an error and the finish reason `error`.
evidence: reported
vendor: openrouter
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: error_event
  - text: Done.
