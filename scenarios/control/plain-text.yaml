format: 1
summary: A short whole answer that ends in an emoji and no full stop.
evidence: recorded
turns:
  - text: The beans go in during May 🌱
