format: 1
summary: Four streams end quietly in prose, each followed by a good turn.
evidence: synthetic
needs: [stream]
turns:
  - text: The buds are the first sign of the year, so I will begin with them.
    calls:
      - tool: write
        args: {path: spring.txt, content: "A line about spring.\n"}
    fault:
      cut: {in: text}
      end: eof
  - text: Long days and dry soil come next, and they deserve a file too.
    calls:
      - tool: write
        args: {path: summer.txt, content: "A line about summer.\n"}
    fault:
      cut: {in: text}
      end: eof
  - text: After that the leaves turn, which calls for a third short note.
    calls:
      - tool: write
        args: {path: autumn.txt, content: "A line about autumn.\n"}
    fault:
      cut: {in: text}
      end: eof
  - text: Frost closes the round, and one more line will finish the job.
    calls:
      - tool: write
        args: {path: winter.txt, content: "A line about winter.\n"}
    fault:
      cut: {in: text}
      end: eof
  - text: Done.
