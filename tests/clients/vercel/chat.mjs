// Reads one JSON command a line: {begin: {...}} starts a conversation, and {say: "..."} prints the reply.
import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

globalThis.AI_SDK_LOG_WARNINGS = false;

const book = tool({
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => `Room 12 in ${city}`,
});

function conversation({ url, way, stream, withTool, system }) {
  const settings = { baseURL: `${url}/v1`, apiKey: "sk-test" };
  const model = way === "messages" ? createAnthropic(settings)("model") : createOpenAI(settings)[way]("model");
  const messages = [];
  const onError = ({ error }) => {
    console.error(error);
    process.exit(1);
  };
  return async (text) => {
    messages.push({ role: "user", content: text });
    const options = { model, system, messages, tools: withTool ? { book } : {}, stopWhen: stepCountIs(3), maxRetries: 0 };
    const result = stream ? streamText({ ...options, onError }) : await generateText(options);
    const reply = await result.text;
    messages.push(...(await result.response).messages);
    return reply;
  };
}

let say;
for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  if (command.begin) say = conversation(command.begin);
  else console.log(JSON.stringify(await say(command.say)));
}
