format: 1
summary: The stream's closing marker follows half a call, with no stop value and no usage.
evidence: {openai-chat: reported, ollama: documented}
needs: [stream]
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
      end: done_only
  - text: Done.
