format: 1
summary: The path arrives and the unfinished content never does.
evidence: {anthropic: reported, bedrock: reported}
files: {notes.txt: "Keep this line safe.\n"}
turns:
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {before_key: content}
  - text: Done.
