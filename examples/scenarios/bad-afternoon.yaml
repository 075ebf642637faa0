# yaml-language-server: $schema=../../docs/scenario.schema.json
summary: A 429, then a reset, then a cut, all on the same append.
files: {diary.txt: "Monday: rain\n"}
turns:
  - calls:
      - tool: write
        args: {path: diary.txt, content: "Tuesday: café, then more rain\n", mode: append}
    fault:
      end: http_error
      status: 429
      then:
        cut: {inside: content, keep: 8}
        end: reset
        then:
          cut: {before_key: mode}
  - text: The diary is up to date.
