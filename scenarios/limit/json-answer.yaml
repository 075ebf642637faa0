format: 1
summary: A JSON answer is cut where closing it would give a valid object.
evidence: reported
turns:
  - text: '{"crops": ["beans", "leeks", "plums", "quinces"], "month": "May"}'
    fault:
      cut: {in: text, keep: 27}
