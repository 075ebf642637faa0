format: 1
summary: A limit stop over arguments that parse is followed by a clean stop value.
evidence: synthetic
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      arguments: closed
      first_reported: output_limit
      reported: tool_calls
      usage: absent
  - text: Done.
