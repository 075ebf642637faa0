# A workflow for this repository. In yours, write `uses: OWNER/cutproof/ci/action@REF`.
name: cutproof
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install langchain langchain-openai
      - id: cutproof
        uses: ./ci/action
        with:
          target: examples/agents/langchain_agent.py:run
          arguments: --guard
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: cutproof
          path: ${{ steps.cutproof.outputs.reports }}
