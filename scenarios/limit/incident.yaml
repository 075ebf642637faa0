format: 1
summary: The file is 2.5 times the limit, and the model sends it again until it is told why or given room.
evidence: {gemini: synthetic, default: reported}
turns:
  - calls:
      - tool: write
        args: {path: report.txt, content: "The river runs past the mill and on to the sea.\n"}
        oversize: 2.5
    fault:
      times: until_adapted
  - text: Done.
