format: 1
summary: The stream's closing marker follows half an answer, with no stop value and no usage.
evidence: {openai-chat: reported, ollama: documented}
needs: [stream]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      end: done_only
