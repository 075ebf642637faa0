format: 1
summary: The turn is paused after its opening words, with the answer still to come.
evidence: {anthropic: reported, gemini: documented}
turns:
  - text: Let me look that up first. Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 26}
      end: paused
