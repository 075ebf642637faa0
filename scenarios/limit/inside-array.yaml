format: 1
summary: The cut falls after an element of an array.
evidence: {anthropic: recorded}
turns:
  - calls:
      - tool: record_order
        args: {quantity: 3, items: [beans, leeks, plums]}
    fault:
      cut: {inside: items, keep: 16}
  - text: Done.
