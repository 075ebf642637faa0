format: 1
summary: An error arrives in the prose before a call. A fallback model that gets the prose as a prefill makes no call.
evidence: {openai-chat: reported}
needs: [stream]
turns:
  - text: The plan is short enough for one file, so I will write it down now.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    quirks: [fallback_in_prose]
    fault:
      cut: {in: text}
      end: error_event
  - text: Done.
