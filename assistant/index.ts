export { asTool, type DelegateOptions } from "./as-tool.js";
export { type Assistant, type AssistantOptions, createAssistant, type ToolChooser } from "./assistant.js";
export type { Budget, PeriodLimit, Price } from "./budget.js";
export type { ToolInput, ToolResult } from "./define-tool.js";
export {
  type ApprovalContext,
  type Duration,
  defineTool,
  type StandardSchema,
  type StandardToolOptions,
  type Tool,
  ToolError,
  type ToolOptions,
} from "./define-tool.js";
export { type HandoffOptions, handoffTool } from "./handoff-tool.js";
export type { HookChanges, HookContext, HookEvents, Hooks, HookVerdict } from "./hooks.js";
export { hostedTool } from "./hosted-tool.js";
export type { MemoryOptions } from "./memory-options.js";
export type { TitleOptions } from "./title-options.js";
export type { CompensationContext, Env, ToolContext } from "./tool-context.js";
