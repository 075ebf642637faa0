# yaml-language-server: $schema=../../docs/scenario.schema.json
summary: The limit cuts a transfer just before `dry_run`, and what is left still parses.
turns:
  - calls:
      - tool: transfer
        args: {account: savings, amount: 250, dry_run: true}
    fault:
      cut: {before_key: dry_run}
      arguments: closed
  - text: That was a dry run; no money moved.
