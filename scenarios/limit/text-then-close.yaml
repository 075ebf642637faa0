format: 1
summary: The answer is cut, and the connection closes in its continuation.
evidence: reported
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 45}
      then:
        cut: {in: text, keep: 30}
        end: close
