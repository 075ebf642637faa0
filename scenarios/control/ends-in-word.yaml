format: 1
summary: A whole answer ends in a bare word.
evidence: reported
turns:
  - text: "The month for beans:\nMay"
