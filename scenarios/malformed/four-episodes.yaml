format: 1
summary: Four malformed calls, each followed by a good turn, outlast a count that is never reset.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: spring.txt, content: "A line about spring.\n"}
    fault:
      end: malformed
  - calls:
      - tool: write
        args: {path: summer.txt, content: "A line about summer.\n"}
    fault:
      end: malformed
  - calls:
      - tool: write
        args: {path: autumn.txt, content: "A line about autumn.\n"}
    fault:
      end: malformed
  - calls:
      - tool: write
        args: {path: winter.txt, content: "A line about winter.\n"}
    fault:
      end: malformed
  - text: Done.
