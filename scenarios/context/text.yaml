format: 1
summary: The window fills a few words into the answer.
evidence: {anthropic: reported, openai-chat: reported, bedrock: documented, openai-responses: documented}
input_tokens: 199000
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      end: context_full
