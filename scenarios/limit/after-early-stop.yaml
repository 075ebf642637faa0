format: 1
summary: A clean stop value comes first, and the limit stop after it.
evidence: synthetic
needs: [stream]
dialects: [openai-chat, gemini]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      first_reported: stop
