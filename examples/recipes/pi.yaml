# pi, with `pi` on PATH: cutproof check examples/recipes/pi.yaml
# It suits both @mariozechner/pi-coding-agent (0.73.1) and its successor, @earendil-works/pi-coding-agent (1.10.0).
command: [pi, --provider, cutproof, --model, fake-model, --no-session, --print, "{prompt}"]
cwd: "{workdir}"
tools: {call: [write, bash]}
env:
  PI_CODING_AGENT_DIR: "{home}/.pi/agent"
  PI_OFFLINE: 1  # No version check and no catalogue refresh.
  PI_TELEMETRY: 0
files:
  "{home}/.pi/agent/models.json": |
    {
      "providers": {
        "cutproof": {
          "baseUrl": "{base_url}/v1",
          "api": "openai-completions",
          "apiKey": "dummy",
          "models": [{"id": "fake-model", "maxTokens": 1024}]
        }
      }
    }
