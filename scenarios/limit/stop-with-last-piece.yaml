format: 1
summary: The limit stop comes in the chunk that holds the last of the text, as Mistral sends it.
evidence: {openai-chat: recorded}
dialects: [openai-chat]
needs: [stream]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    quirks: [stop_with_last_piece]
    fault:
      cut: {in: text, keep: 45}
