format: 1
summary: The run ends on a reply of unfinished reasoning alone, and the user writes again.
evidence: synthetic
turns:
  - reasoning: The notes should say when to plant, when to water and when to pick.
    calls:
      - tool: write
        args: {path: notes.txt, content: "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
    fault:
      cut: {in: reasoning}
      times: forever
  - text: Done.
follow_up: Thank you. Please carry on with the garden notes.
