# Claude Code (@anthropic-ai/claude-code 2.1.358), with `claude` on PATH: cutproof check examples/recipes/claude-code.yaml
# Its own backoff against endless drops lasts minutes. CLAUDE_CODE_MAX_RETRIES lets a case see it give up.
command: [claude, --print, "{prompt}", --permission-mode, acceptEdits]
follow_up: [claude, --print, --continue, "{prompt}", --permission-mode, acceptEdits]
cwd: "{workdir}"
tools: {call: [Write, Bash, Agent]}
env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1  # No telemetry, error reports or feature flags.
  DISABLE_AUTOUPDATER: 1
  CLAUDE_CODE_MAX_RETRIES: 3
