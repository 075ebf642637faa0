format: 1
summary: The provider's own stop value for a malformed call, such as `MALFORMED_FUNCTION_CALL`.
evidence: {gemini: reported, bedrock: documented}
dialects: [gemini, bedrock]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      end: malformed
  - text: Done.
