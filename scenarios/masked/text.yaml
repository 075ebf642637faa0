format: 1
summary: The answer is cut under `stop`, and only usage shows it.
evidence: {openai-chat: reported, anthropic: reported}
needs: [limit]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      reported: stop
