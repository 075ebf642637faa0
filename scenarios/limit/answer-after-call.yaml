format: 1
summary: A call runs, and then the answer is cut.
evidence: reported
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 62}
