import { parentPort, workerData } from "node:worker_threads";
import { newQuickJSWASMModule, newVariant, type QuickJSHandle, RELEASE_SYNC } from "quickjs-emscripten";
import { preview } from "../../conversation/text.js";
import { PRELUDE } from "./prelude.js";
import type { Job, ThreadMessage } from "./sandbox.js";

// The compiler's libraries describe WebAssembly only together with the DOM.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

const PAGES_PER_MB = 16;
const ENGINE_MB = 16;
const STACK_BYTES = 512 * 1024;
// QuickJS's JS_EVAL_FLAG_ASYNC: allows `await` at the top level, and resolves to `{ value }`.
const TOP_LEVEL_AWAIT = 1 << 7;

const { code, memoryMb, maxOutputLength } = workerData as Job;

function post(message: ThreadMessage): void {
  parentPort?.postMessage(message);
}

// QuickJS cannot count its allocations under WebAssembly, so the size of the memory itself is the limit.
const wasmMemory = new WebAssembly.Memory({ initial: ENGINE_MB * PAGES_PER_MB, maximum: memoryMb * PAGES_PER_MB });
const grow = wasmMemory.grow.bind(wasmMemory);
let memoryIsFull = false;
wasmMemory.grow = (pages) => {
  // Stays true when growing throws.
  memoryIsFull = true;
  const previous = grow(pages);
  memoryIsFull = false;
  return previous;
};
const engine = await newQuickJSWASMModule(newVariant(RELEASE_SYNC, { wasmMemory }));
// No handle is ever disposed: the thread runs one program, and its memory ends with it.
const vm = engine.newContext();
vm.runtime.setMaxStackSize(STACK_BYTES);

let printed = 0;
const print = vm.newFunction("print", (handle) => {
  if (printed > maxOutputLength) return;
  const text = `${vm.getString(handle)}\n`;
  post({ type: "printed", text: preview(text, maxOutputLength + 1) });
  printed += text.length;
});
const show = vm.unwrapResult(vm.callFunction(vm.unwrapResult(vm.evalCode(PRELUDE, "prelude.js")), vm.undefined, print));

function textOf(handle: QuickJSHandle): string {
  const shown = vm.callFunction(show, vm.undefined, handle);
  return shown.error ? "" : preview(vm.getString(shown.value), maxOutputLength);
}

function failure(error: QuickJSHandle): ThreadMessage {
  const text = textOf(error);
  // With no room left even for an error object, QuickJS throws null.
  const exhausted = (memoryIsFull && ["", "null"].includes(text)) || text.startsWith("InternalError: out of memory");
  return exhausted ? { type: "exhausted" } : { type: "failed", error: `Uncaught ${text}` };
}

function settle(handle: QuickJSHandle, then: (value: QuickJSHandle) => ThreadMessage): ThreadMessage {
  const jobs = vm.runtime.executePendingJobs();
  if (jobs.error) return failure(jobs.error);
  const state = vm.getPromiseState(handle);
  if (state.type === "pending") return { type: "failed", error: "The program waits for a promise that never settles." };
  return state.type === "rejected" ? failure(state.error) : then(state.value);
}

function run(): ThreadMessage {
  let started = vm.evalCode(code, "program.js", TOP_LEVEL_AWAIT);
  // Models often write the body of a function. Nothing has run yet, since this is a syntax error.
  if (started.error && textOf(started.error).includes("return not in a function")) {
    started = vm.evalCode(`(async () => {${code}\n})()`, "program.js", TOP_LEVEL_AWAIT);
  }
  if (started.error) return failure(started.error);
  return settle(started.value, (completion) =>
    settle(vm.getProp(completion, "value"), (value) => ({
      type: "finished",
      result: vm.typeof(value) === "undefined" ? undefined : textOf(value),
    })),
  );
}

post({ type: "started" });
post(run());
