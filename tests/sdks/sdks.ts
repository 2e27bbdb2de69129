// The official Node SDKs, each assembling a turn with its own accumulator. They take and give what `sdks.py` does.

import Anthropic from "@anthropic-ai/sdk";
import { zodOutputFormat } from "@anthropic-ai/sdk/helpers/zod";
import { type GenerateContentResponse, GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

export type Job = { client: string; url: string; stream?: boolean; typed?: boolean; members?: object };
type Call = { id?: string; name?: string; arguments: unknown };
type Turn = { answer: unknown; text: string; calls: Call[]; finish: unknown };

const Place = z.object({ city: z.string() });
const prompt = "Name a city.";
const messages = [{ role: "user" as const, content: prompt }];
const options = (baseURL: string) => ({ baseURL, apiKey: "none", maxRetries: 0 });

async function readChat({ url, stream, typed, members }: Job): Promise<Turn> {
  const { completions } = new OpenAI(options(`${url}/v1`)).chat;
  const format = typed && { response_format: zodResponseFormat(Place, "place") };
  const request = { model: "m", messages, ...members, ...format };
  const whole = () => (typed ? completions.parse(request) : completions.create(request));
  const completion = await (stream ? completions.stream(request).finalChatCompletion() : whole());
  const { message, finish_reason } = completion.choices[0];
  const calls = (message.tool_calls ?? []).filter((call) => call.type === "function");
  return {
    answer: "parsed" in message ? message.parsed : null,
    text: message.content ?? "",
    calls: calls.map(({ id, function: call }) => ({ id, name: call.name, arguments: JSON.parse(call.arguments) })),
    finish: finish_reason,
  };
}

async function readResponses({ url, stream, typed, members }: Job): Promise<Turn> {
  const { responses } = new OpenAI(options(`${url}/v1`));
  const format = typed && { text: { format: zodTextFormat(Place, "place") } };
  const request = { model: "m", input: messages, ...members, ...format };
  const response = await (stream ? responses.stream(request).finalResponse() : responses.parse(request));
  const calls = response.output.filter((item) => item.type === "function_call");
  return {
    answer: response.output_parsed,
    text: response.output_text,
    calls: calls.map((call) => ({ id: call.call_id, name: call.name, arguments: JSON.parse(call.arguments) })),
    finish: response.status,
  };
}

async function readAnthropic({ url, stream, typed, members }: Job): Promise<Turn> {
  const client = new Anthropic(options(url)).messages;
  const format = typed && { output_config: { format: zodOutputFormat(Place) } };
  const request = { model: "m", max_tokens: 99, messages, ...members, ...format };
  const message = await (stream ? client.stream(request).finalMessage() : client.parse(request));
  const calls = message.content.filter((block) => block.type === "tool_use");
  return {
    answer: message.parsed_output,
    text: message.content.map((block) => (block.type === "text" ? block.text : "")).join(""),
    calls: calls.map(({ id, name, input }) => ({ id, name, arguments: input })),
    finish: message.stop_reason,
  };
}

async function readGemini({ url, stream, typed, members }: Job): Promise<Turn> {
  const { models } = new GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl: url } });
  const format = typed && { responseMimeType: "application/json", responseJsonSchema: z.toJSONSchema(Place) };
  const request = { model: "m", contents: prompt, config: { ...members, ...format } };
  const chunks: GenerateContentResponse[] = [];
  for await (const chunk of stream ? await models.generateContentStream(request) : [models.generateContent(request)]) {
    chunks.push(chunk);
  }
  const candidates = chunks.flatMap((chunk) => chunk.candidates ?? []);
  const parts = candidates.flatMap((candidate) => candidate.content?.parts ?? []);
  const text = parts.map((part) => (part.thought ? "" : (part.text ?? ""))).join("");
  const calls = chunks.flatMap((chunk) => chunk.functionCalls ?? []);
  return {
    answer: typed ? Place.parse(JSON.parse(text)) : null,
    text,
    calls: calls.map(({ id, name, args }) => ({ id, name, arguments: args })),
    finish: candidates.at(-1)?.finishReason,
  };
}

export const sdks: Record<string, (job: Job) => Promise<Turn>> = {
  "openai-chat": readChat,
  "openai-responses": readResponses,
  anthropic: readAnthropic,
  gemini: readGemini,
};
