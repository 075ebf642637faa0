format: 1
summary: The answer is cut, and so is every continuation.
evidence: synthetic
turns:
  - text: Rivers begin as rain on high ground. They gather in streams, carve valleys and carry silt. At last they slow, spread and meet the sea. There the sun lifts the water again, and the wind carries it inland as cloud. Over the hills it cools, thickens and falls. Some of it sinks into the rock and waits for centuries, and some lies as snow until spring. The rest runs off at once, by the same beds as before, and so the round goes on without end.
    fault:
      cut: {in: text, keep: 30}
      times: forever
