format: 1
summary: The limit stop is followed by a chunk whose stop value is null.
evidence: synthetic
dialects: [openai-chat]
needs: [stream]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    quirks: [null_after_stop]
    fault:
      cut: {in: text, keep: 45}
