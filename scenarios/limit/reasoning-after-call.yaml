format: 1
summary: Prose and a call go well, and then reasoning uses up the limit.
evidence: synthetic
turns:
  - text: I will leave a short note first.
    calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
  - reasoning: Let me weigh the options privately before I settle on a reply.
    text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: reasoning}
