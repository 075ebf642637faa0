# The LiteLLM proxy: cutproof certify examples/adapters/litellm_proxy.yaml
# It needs `litellm` on PATH, from pip install "litellm[proxy]".
command: [litellm, --config, "{home}/config.yaml", --host, 127.0.0.1, --port, "{port}", --telemetry, "False"]
matrix:
  upstream: [chat, responses, messages]
env:
  CUTPROOF_GATEWAY_KEY: sk-cutproof
  CUTPROOF_GATEWAY_MODEL: "{upstream}"
files:
  "{home}/config.yaml": |
    model_list:
      - model_name: chat
        litellm_params: {model: openai/gpt-4o, api_base: "{base_url}/v1", use_chat_completions_api: true}
      - model_name: responses
        litellm_params: {model: openai/responses/gpt-4o, api_base: "{base_url}/v1"}
      - model_name: messages
        litellm_params: {model: anthropic/claude-sonnet-4-5, api_base: "{base_url}"}
    litellm_settings:
      use_chat_completions_url_for_anthropic_messages: true
    router_settings:
      # One case's fault must not bench the deployment for the next.
      disable_cooldowns: true
      num_retries: 0
    general_settings:
      master_key: sk-cutproof
