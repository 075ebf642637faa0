format: 1
summary: The window is so full that the reply is empty.
evidence: synthetic
input_tokens: 199000
dialects: [anthropic, bedrock]
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 0}
      end: context_full
