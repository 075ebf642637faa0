format: 1
summary: Under a clean finish, cut arguments end in a brace that is inside a string.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: style.css, content: "p { margin: 0 }\nh1 { color: green }\n"}
    fault:
      cut: {inside: content, keep: 15}
      reported: tool_calls
  - text: Done.
