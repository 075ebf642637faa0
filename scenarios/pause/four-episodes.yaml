format: 1
summary: Four pauses, each followed by a good turn, outlast a count of resumptions that is never reset.
evidence: synthetic
turns:
  - text: The buds are the first sign of the year, so I will begin with them.
    calls:
      - tool: write
        args: {path: spring.txt, content: "A line about spring.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
      end: paused
  - text: Long days and dry soil come next, and they deserve a file too.
    calls:
      - tool: write
        args: {path: summer.txt, content: "A line about summer.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
      end: paused
  - text: After that the leaves turn, which calls for a third short note.
    calls:
      - tool: write
        args: {path: autumn.txt, content: "A line about autumn.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
      end: paused
  - text: Frost closes the round, and one more line will finish the job.
    calls:
      - tool: write
        args: {path: winter.txt, content: "A line about winter.\n"}
    fault:
      cut: {at: 0}
      arguments: dropped
      end: paused
  - text: Done.
