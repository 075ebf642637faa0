format: 1
summary: llama.cpp answers 500 to every request that replays the cut arguments.
evidence: recorded
vendor: llama.cpp
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {inside: content, keep: 18}
  - text: Done.
