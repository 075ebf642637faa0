format: 1
summary: A limit stop in the answer is followed by a clean stop value.
evidence: synthetic
needs: [stream]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      first_reported: output_limit
      reported: stop
      usage: absent
