format: 1
summary: The cut falls inside a number, so one brace makes a valid call with digits missing.
evidence: {openai-responses: recorded}
turns:
  - calls:
      - tool: record_order
        args: {items: [beans], quantity: 48151623}
    fault:
      cut: {inside: quantity, keep: 5}
  - text: Done.
