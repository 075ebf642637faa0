// A Vercel AI SDK loop at its defaults, with one tool. vercel-ai.yaml runs it.
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { openai } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const write_file = tool({
  description: "Write text to a file, or add it to the end of one.",
  inputSchema: z.object({
    path: z.string(),
    content: z.string(),
    mode: z.enum(["overwrite", "append"]).optional(),
  }),
  async execute({ path, content, mode }) {
    await mkdir(dirname(path), { recursive: true });
    await (mode === "append" ? appendFile : writeFile)(path, content);
    return `Wrote ${content.length} characters to ${path}.`;
  },
});

const result = streamText({
  model: openai.chat("gpt-4o"),
  prompt: process.argv[2],
  tools: { write_file },
  maxOutputTokens: 1024,
  // Without this the SDK takes one step. Twenty is the default of its ToolLoopAgent.
  stopWhen: isStepCount(20),
});
console.log(await result.text);
