format: 1
summary: The answer ends in mid-sentence, under a stop value that no client knows.
evidence: {openai-chat: reported}
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      end: unknown
