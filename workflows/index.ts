export {
  type Done,
  defineLoop,
  done,
  type Loop,
  type LoopContext,
  type LoopOptions,
  type Strategies,
  type Strategy,
  type StrategyResult,
} from "./loop/define-loop.js";
export type { Json, SessionEvent, SessionInput, SessionState } from "./protocol.js";
export { session } from "./session.js";
