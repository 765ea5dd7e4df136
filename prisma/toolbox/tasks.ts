import type { Queries } from "../drivers/driver.js";
import type { SqlTransaction } from "../sql.js";

export const TASK_STATUSES = ["open", "in_progress", "done"] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export interface Task {
  id: string;
  title: string;
  status: TaskStatus;
  project: string | null;
  note: string | null;
}

/** One user's to-do list, or their subtasks. */
export interface TaskList {
  userId: string;
  kind: "todo" | "subtask";
}

type Reader = Pick<SqlTransaction, "query">;

export async function addTask(
  tx: SqlTransaction,
  { userId, kind }: TaskList,
  sessionId: string,
  { id, title, status, project, note }: Task,
): Promise<void> {
  await tx.execute`
    INSERT INTO tasks (user_id, id, kind, sequence, session_id, status, project, title, note)
    VALUES (${userId}, ${id}, ${kind}, (SELECT COALESCE(MAX(sequence), 0) + 1 FROM tasks WHERE user_id = ${userId}),
      ${sessionId}, ${status}, ${project}, ${title}, ${note})`;
}

/** In the order in which they were added. */
export function listTasks(reader: Reader, { userId, kind }: TaskList): Promise<Task[]> {
  return reader.query<Task>`
    SELECT id, title, status, project, note FROM tasks
    WHERE user_id = ${userId} AND kind = ${kind} ORDER BY sequence, id`;
}

/** Resolves to the task as it now is, or to `undefined` when the list has no such task. */
export async function updateTask(
  tx: SqlTransaction,
  { userId, kind }: TaskList,
  id: string,
  { title, status, note }: { title?: string; status?: TaskStatus; note?: string },
): Promise<Task | undefined> {
  const [task] = await tx.query<Task>`
    UPDATE tasks SET title = COALESCE(${title ?? null}, title), status = COALESCE(${status ?? null}, status),
      note = COALESCE(${note ?? null}, note)
    WHERE user_id = ${userId} AND kind = ${kind} AND id = ${id} RETURNING id, title, status, project, note`;
  return task;
}

/** Resolves to the removed task, or to `undefined` when the list has no such task. */
export async function removeTask(
  tx: SqlTransaction,
  { userId, kind }: TaskList,
  id: string,
): Promise<Task | undefined> {
  const [task] = await tx.query<Task>`
    DELETE FROM tasks WHERE user_id = ${userId} AND kind = ${kind} AND id = ${id}
    RETURNING id, title, status, project, note`;
  return task;
}

/** Removes the tasks that a session added. The user's other tasks stay. */
export async function eraseSessionTasks(tx: Queries, sessionId: string): Promise<void> {
  await tx.task.deleteMany({ where: { sessionId } });
}
