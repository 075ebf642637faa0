format: 1
summary: A refusal with no content at all.
evidence: {openai-chat: reported, anthropic: documented}
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 0}
      end: filtered
