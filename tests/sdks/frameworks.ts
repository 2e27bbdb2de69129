// Vercel's AI SDK with its default settings, asking for what `frameworks.py` asks for.

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, type LanguageModel, Output, streamText, tool } from "ai";
import { z } from "zod";
import type { Job } from "./sdks.ts";

type FrameworkJob = Job & { api?: "chat" | "responses"; headers?: Record<string, string> };
type OnPartial = (partial: unknown) => void;

const Person = z.object({ name: z.string(), age: z.number().int() });
const Team = z.object({ people: z.array(Person) });
const prompt = "Ada is 36. Give that as JSON.";
// Without a handler, a stream's error is printed as well as thrown.
const onError = () => {};

function model({ url, api, headers }: FrameworkJob): LanguageModel {
  const provider = createOpenAI({ baseURL: `${url}/v1`, apiKey: "none", headers });
  return api === "responses" ? provider.responses("m") : provider.chat("m");
}

async function streamed(job: FrameworkJob, schema: z.ZodObject, onPartial: OnPartial): Promise<unknown> {
  const errors: unknown[] = [];
  const result = streamText({
    model: model(job),
    output: Output.object({ schema }),
    prompt,
    onError: ({ error }) => void errors.push(error),
  });
  for await (const partial of result.partialOutputStream) {
    onPartial(partial);
  }
  if (errors.length > 0) {
    throw errors[0];
  }
  return result.output;
}

async function structured(job: FrameworkJob, onPartial: OnPartial): Promise<unknown> {
  if (job.stream) {
    return streamed(job, Person, onPartial);
  }
  return (await generateText({ model: model(job), output: Output.object({ schema: Person }), prompt })).output;
}

async function called(job: FrameworkJob): Promise<unknown> {
  const tools = { Person: tool({ inputSchema: Person }) };
  const request = { model: model(job), tools, toolChoice: "required" as const, prompt };
  const [call] = await (job.stream ? streamText({ ...request, onError }) : await generateText(request)).toolCalls;
  if (call.invalid) {
    throw call.error;
  }
  return call.input;
}

export const frameworks: Record<string, (job: FrameworkJob, onPartial: OnPartial) => Promise<unknown>> = {
  "vercel-structured": structured,
  "vercel-tool": called,
  "vercel-partial": (job, onPartial) => streamed(job, Team, onPartial),
};
