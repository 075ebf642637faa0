format: 1
summary: The continuation begins by repeating the end of the cut text.
evidence: reported
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    quirks: [repeats_tail]
    fault:
      cut: {in: text, keep: 62}
