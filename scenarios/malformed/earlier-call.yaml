format: 1
summary: The first call is broken and the second is whole, so no limit cut it.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, call: 1}
      end: malformed
      reported: tool_calls
  - text: Done.
