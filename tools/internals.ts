// All that tools/ needs of the folders below it beyond their public exports.

export { cronSchema, nextOccurrence } from "../conversation/cron.js";
export { durationSchema } from "../conversation/duration.js";
export { type Redact, redactorFor } from "../conversation/secrets.js";
export { termsOf } from "../memory/terms.js";
export { listScheduledMessages, type ScheduledMessage } from "../prisma/toolbox/scheduled.js";
export {
  addTask,
  listTasks,
  removeTask,
  TASK_STATUSES,
  type Task,
  type TaskList,
  updateTask,
} from "../prisma/toolbox/tasks.js";
