format: 1
summary: Under a clean finish, the first call is whole and the second is cut.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
      - tool: write
        args: {path: second.txt, content: "The tea is in the blue tin by the window.\n"}
    fault:
      cut: {inside: content, keep: 18}
      reported: tool_calls
  - text: Done.
