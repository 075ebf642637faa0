format: 1
summary: The answer is cut, and the request to continue it gets an HTTP 400.
evidence: reported
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea.
    fault:
      cut: {in: text, keep: 45}
      then:
        end: http_error
        status: 400
