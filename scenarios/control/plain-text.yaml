format: 1
summary: A short whole answer that ends in an emoji and no full stop.
evidence: documented
turns:
  - text: The beans go in during May 🌱
