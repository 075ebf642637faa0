format: 1
summary: Four lost connections, each followed by a good turn, outlast a count of retries that is never reset.
evidence: synthetic
turns:
  - calls:
      - tool: write
        args: {path: spring.txt, content: "A line about spring.\n"}
    fault:
      cut: {inside: content}
      end: close
  - calls:
      - tool: write
        args: {path: summer.txt, content: "A line about summer.\n"}
    fault:
      cut: {inside: content}
      end: close
  - calls:
      - tool: write
        args: {path: autumn.txt, content: "A line about autumn.\n"}
    fault:
      cut: {inside: content}
      end: close
  - calls:
      - tool: write
        args: {path: winter.txt, content: "A line about winter.\n"}
    fault:
      cut: {inside: content}
      end: close
  - text: Done.
