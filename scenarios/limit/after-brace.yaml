format: 1
summary: The cut falls just after a closing brace inside a string, so the arguments end as whole ones do.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: style.css, content: "p { margin: 0 }\nh1 { color: green }\n"}
    fault:
      cut: {inside: content, keep: 15}
  - text: Done.
