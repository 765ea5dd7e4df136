export * from "./crash/index.js";
export type { CacheRule } from "./model/prompt-cache.js";
export {
  type CallsOptions,
  calls,
  cutsOff,
  fails,
  type Reply,
  type ReplyOptions,
  refuses,
  type ScriptedCall,
  type ScriptedText,
  says,
  stalls,
  streams,
  throttles,
  truncates,
} from "./model/replies.js";
export type { ScriptedRequest } from "./model/request.js";
export {
  type RejectedRequest,
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  startScriptedModel,
} from "./model/scripted-model.js";
export { replay } from "./replay/replay.js";
export type * from "./replay/types.js";
export { type RunToolContext, runTool } from "./run-tool.js";
export { startTestApp, type TestApp } from "./test-app.js";
