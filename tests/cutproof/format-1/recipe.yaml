format: 1
command: [my-agent, --yes, --print, "{prompt}"]
cwd: "{workdir}"
env: {MY_AGENT_TELEMETRY: 0}
files:
  "{home}/.my-agent/config.json": '{"url": "{base_url}/v1", "api": "{api}"}'
matrix:
  api: [chat, responses]
