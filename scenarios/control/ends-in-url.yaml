format: 1
summary: A whole answer ends in a URL.
evidence: reported
turns:
  - text: The sowing calendar is at https://example.com/garden/beans
