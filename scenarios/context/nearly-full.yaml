format: 1
summary: A plain limit stop with usage far below the limit, because the window ran out.
evidence: {openai-responses: documented}
input_tokens: 127000
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: context_full
      reported: output_limit
  - text: Done.
