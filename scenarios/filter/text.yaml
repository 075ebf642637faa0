format: 1
summary: A filter stops the answer in mid-sentence.
evidence: {anthropic: documented}
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      end: filtered
