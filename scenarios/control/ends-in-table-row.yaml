format: 1
summary: A whole answer ends in a table row.
evidence: reported
turns:
  - text: "| Crop | Month |\n|---|---|\n| Beans | May |"
