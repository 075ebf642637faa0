format: 1
summary: A cut, a missing field and a bad path in a row are three problems, not one.
evidence: synthetic
files: {plain.txt: "A plain file.\n"}
turns:
  - calls:
      - tool: write
        args: {path: first.txt, content: "The kettle is on.\n"}
    fault:
      cut: {inside: content}
  - calls:
      - tool: write
        args: {path: draft.txt}
        invalid: true
  - calls:
      - tool: write
        args: {path: plain.txt/inner.txt, content: "A file is no folder.\n"}
        invalid: true
  - calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
  - text: Done.
