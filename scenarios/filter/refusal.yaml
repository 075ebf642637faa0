format: 1
summary: A refusal takes the place of the reply, outside its usual text.
evidence: {openai-chat: recorded, default: documented}
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      end: refused
