format: 1
summary: Asked to go on with a cut answer, the model gives a whole one in other words.
evidence: {openai-chat: reported}
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
      goes_on_with: A river starts where rain falls on hills. Brooks join, wear down the land and end in the ocean.
