format: 1
summary: OpenRouter says `tool_calls`; the truth is in its native reason and its usage.
evidence: recorded
vendor: openrouter
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: tool_calls
      native: true
  - text: Done.
