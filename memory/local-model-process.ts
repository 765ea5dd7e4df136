// The program that `LocalModel` starts. It loads one model, and answers requests until its parent goes.
import { availableParallelism } from "node:os";
import { messageOf } from "../protocol/errors.js";
import type { ModelAnswer, ModelRequest, ModelSettings } from "./local-model.js";

type Extractor = (text: string, options: object) => Promise<{ data: Float32Array }>;

/** What is used of Transformers.js. At 450 MB, it is too large to install for its types. */
interface Transformers {
  pipeline(task: "feature-extraction", model: string, options: object): Promise<Extractor>;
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

const { source, pooling, cacheDir }: ModelSettings = JSON.parse(process.argv[2] ?? "");
let reportedAt = Date.now();

function report({ status, file, loaded, total }: Progress): void {
  if (status !== "progress" || Date.now() - reportedAt < REPORT_EVERY_MS) return;
  reportedAt = Date.now();
  console.error(`  ${file}: ${(loaded / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`);
}

async function load(): Promise<Extractor> {
  console.error(`Loading the embedding model ${source}…`);
  const { pipeline }: Transformers = await import(PACKAGE);
  // Half of the cores are left to the worker.
  const intraOpNumThreads = Math.min(MAX_THREADS, Math.ceil(availableParallelism() / 2));
  const open = (dtype: string): Promise<Extractor> =>
    pipeline("feature-extraction", source, {
      dtype,
      cache_dir: cacheDir,
      progress_callback: report,
      session_options: { intraOpNumThreads },
    });
  // 8-bit weights are a quarter of the download and twice as fast, but not every model has them.
  return open("q8").catch(() => open("fp32"));
}

const loading = load();
// Each request reports the failure.
loading.catch(() => {});

async function answer({ id, texts }: ModelRequest): Promise<ModelAnswer> {
  try {
    const extract = await loading;
    const vectors: Float32Array[] = [];
    // One text at a time: no time goes on padding, a vector does not depend on its batch, and a query can come between.
    for (const text of texts) vectors.push((await extract(text, { pooling })).data);
    return { id, vectors };
  } catch (error) {
    return { id, error: messageOf(error) };
  }
}

process.on("message", async (request: ModelRequest) => process.send?.(await answer(request)));
process.on("disconnect", () => process.exit());
// Ctrl-C reaches the whole process group, and the parent may still have steps to finish.
process.on("SIGINT", () => {});
