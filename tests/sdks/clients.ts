// Runs jobs with the Node clients, as `clients.py` describes. A line with a `partial` may come before a result.

import { createInterface } from "node:readline";
import { frameworks } from "./frameworks.ts";
import { type Job, sdks } from "./sdks.ts";

function write(line: unknown): void {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

async function run(job: Job): Promise<unknown> {
  try {
    if (job.client in sdks) {
      return await sdks[job.client](job);
    }
    return { answer: await frameworks[job.client](job, (partial) => write({ partial })) };
  } catch (error) {
    return { error: error instanceof Error ? `${error.name}: ${error.message}` : JSON.stringify(error) };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  write(await run(JSON.parse(line)));
}
