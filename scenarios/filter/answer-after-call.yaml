format: 1
summary: Prose and a call go well, and then a filter leaves nothing of the answer.
evidence: synthetic
turns:
  - text: I will leave a short note first.
    calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 0}
      end: filtered
