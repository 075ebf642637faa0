// A Vercel AI SDK loop at its defaults, with one tool. vercel-ai.yaml runs it.
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { openai } from "@ai-sdk/openai";
import { tool, ToolLoopAgent } from "ai";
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

const agent = new ToolLoopAgent({ model: openai.chat("gpt-4o"), tools: { write_file }, maxOutputTokens: 1024 });
const result = await agent.stream({ prompt: process.argv[2] });
console.log(await result.text);
