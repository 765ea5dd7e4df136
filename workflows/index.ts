export type { SessionEvent } from "../protocol/events.js";
export type { Json } from "../protocol/json.js";
export type { SessionInput } from "../protocol/signals.js";
export type { SessionState } from "../protocol/state.js";
export {
  type Done,
  defineLoop,
  done,
  type Loop,
  type LoopContext,
  type LoopOptions,
  type StandardStrategies,
  type StandardStrategy,
  type Strategies,
  type Strategy,
  type StrategyResult,
} from "./loop/define-loop.js";
export { everloopSchedule } from "./schedule.js";
export { session } from "./session.js";
