format: 1
summary: A think tag inside a code block is part of the answer.
evidence: synthetic
turns:
  - text: "Wrap it like so:\n```\n<think>plan</think>\n```\nand that is all."
