format: 1
summary: An error arrives in the middle of the answer.
evidence: documented
needs: [stream]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      end: error_event
