// Reads responses with the official Node SDKs. It takes and gives what `read.py` does.

import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import { zodOutputFormat } from "@anthropic-ai/sdk/helpers/zod";
import { type GenerateContentResponse, GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

type Job = { dialect: string; url: string; stream: boolean; typed: boolean };

const Place = z.object({ city: z.string() });
const messages = [{ role: "user" as const, content: "Name a city." }];
const options = (baseURL: string) => ({ baseURL, apiKey: "none", maxRetries: 0 });

const readers: Record<string, (job: Job) => Promise<unknown[]>> = {
  async "openai-chat"({ url, stream, typed }) {
    const { completions } = new OpenAI(options(url)).chat;
    const request = { model: "m", messages, ...(typed && { response_format: zodResponseFormat(Place, "place") }) };
    const completion = await (stream ? completions.stream(request).finalChatCompletion() : completions.parse(request));
    const { parsed, tool_calls } = completion.choices[0].message;
    return [parsed, ...(tool_calls ?? []).map((call) => "function" in call && JSON.parse(call.function.arguments || "{}"))];
  },

  async "openai-responses"({ url, stream, typed }) {
    const { responses } = new OpenAI(options(url));
    const request = { model: "m", input: messages, ...(typed && { text: { format: zodTextFormat(Place, "place") } }) };
    const response = await (stream ? responses.stream(request).finalResponse() : responses.parse(request));
    const calls = response.output.filter((item) => item.type === "function_call");
    return [response.output_parsed, ...calls.map((call) => JSON.parse(call.arguments || "{}"))];
  },

  async anthropic({ url, stream, typed }) {
    const client = new Anthropic(options(url)).messages;
    const request = { model: "m", max_tokens: 99, messages, ...(typed && { output_config: { format: zodOutputFormat(Place) } }) };
    const message = await (stream ? client.stream(request).finalMessage() : client.parse(request));
    return [message.parsed_output, ...message.content.filter((block) => block.type === "tool_use").map((call) => call.input)];
  },

  async gemini({ url, stream, typed }) {
    const { models } = new GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl: url } });
    const config = typed ? { responseMimeType: "application/json", responseJsonSchema: z.toJSONSchema(Place) } : {};
    const request = { model: "m", contents: "Name a city.", config };
    const chunks: GenerateContentResponse[] = [];
    for await (const chunk of stream ? await models.generateContentStream(request) : [models.generateContent(request)]) {
      chunks.push(chunk);
    }
    const answer = typed ? Place.parse(JSON.parse(chunks.map((chunk) => chunk.text ?? "").join(""))) : null;
    return [answer, ...chunks.flatMap((chunk) => chunk.functionCalls ?? []).map((call) => call.args)];
  },
};

const results = [];
for (const job of (await json(process.stdin)) as Job[]) {
  const accepted = (values: unknown[]) => ({ values: values.filter((value) => value != null) });
  results.push(await readers[job.dialect](job).then(accepted, (error) => ({ error: String(error) })));
}
process.stdout.write(JSON.stringify(results));
