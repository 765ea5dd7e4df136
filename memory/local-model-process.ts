// The program that `LocalModel` starts. It loads one model, and answers requests until its parent goes.
import { availableParallelism } from "node:os";
import { withProxy } from "../conversation/proxy.js";
import { messageOf } from "../protocol/errors.js";
import type { ModelAnswer, ModelRequest, ModelSettings } from "./local-model.js";

type Run = (text: string, query: string | undefined) => Promise<Float32Array>;
type Tensor = { data: Float32Array };
type Loader<T> = { from_pretrained(model: string, options: object): Promise<T> };

/** What is used of Transformers.js. At 450 MB, it is too large to install for its types. */
interface Transformers {
  pipeline(task: string, model: string, options: object): Promise<(text: string, options: object) => Promise<Tensor>>;
  AutoTokenizer: Loader<(text: string, options: object) => object>;
  AutoModelForSequenceClassification: Loader<(input: object) => Promise<{ logits: Tensor }>>;
}

interface Progress {
  status: string;
  file?: string;
  loaded: number;
  total: number;
}

const PACKAGE: string = "@huggingface/transformers";
const REPORT_EVERY_MS = 1000;
const MAX_THREADS = 4;

const { source, task, cacheDir }: ModelSettings = JSON.parse(process.argv[2] ?? "");
let reportedAt = Date.now();

function report({ status, file, loaded, total }: Progress): void {
  if (status !== "progress" || Date.now() - reportedAt < REPORT_EVERY_MS) return;
  reportedAt = Date.now();
  console.error(`  ${file}: ${(loaded / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`);
}

async function open(dtype: string): Promise<Run> {
  const library: Transformers = await import(PACKAGE);
  // Half of the cores are left to the worker.
  const intraOpNumThreads = Math.min(MAX_THREADS, Math.ceil(availableParallelism() / 2));
  const options = { dtype, cache_dir: cacheDir, progress_callback: report, session_options: { intraOpNumThreads } };
  if (task.name === "embedding") {
    const extract = await library.pipeline("feature-extraction", source, options);
    return async (text) => (await extract(text, { pooling: task.pooling })).data;
  }
  const tokenize = await library.AutoTokenizer.from_pretrained(source, options);
  const classify = await library.AutoModelForSequenceClassification.from_pretrained(source, options);
  return async (text, query = "") =>
    (await classify(tokenize(query, { text_pair: text, truncation: true }))).logits.data;
}

console.error(`Loading the ${task.name} model ${source}…`);
// 8-bit weights are a quarter of the download and twice as fast, but not every model has them.
const loading = withProxy(() => open("q8").catch(() => open("fp32")));
// Each request reports the failure.
loading.catch(() => {});

async function answer({ id, texts, query }: ModelRequest): Promise<ModelAnswer> {
  try {
    const run = await loading;
    const outputs: Float32Array[] = [];
    // One text at a time: no time goes on padding, a vector does not depend on its batch, and a query can come between.
    for (const text of texts) outputs.push(await run(text, query));
    return { id, outputs };
  } catch (error) {
    return { id, error: messageOf(error) };
  }
}

process.on("message", async (request: ModelRequest) => process.send?.(await answer(request)));
process.on("disconnect", () => process.exit());
// Ctrl-C reaches the whole process group, and the parent may still have steps to finish.
process.on("SIGINT", () => {});
