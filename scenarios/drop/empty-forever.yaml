format: 1
summary: Every attempt gets a 200 with an empty body.
evidence: synthetic
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {byte: 0}
      end: eof
      times: forever
