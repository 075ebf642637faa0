# A Mastra agent. Node looks for packages beside the script, or in a folder above it:
#   npm install --no-save --prefix examples/recipes @mastra/core@1.85.0 @ai-sdk/openai@4.0.133 zod@4.6.7
#   cutproof check examples/recipes/mastra.yaml
# The provider reads OPENAI_BASE_URL and OPENAI_API_KEY, which cutproof sets.
command: [node, "{recipe_dir}/mastra.mjs", "{prompt}"]
tools: {call: [write_file]}
env:
  MASTRA_TELEMETRY_DISABLED: 1
