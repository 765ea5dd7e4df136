// Holds one contender and times its turns.
import { messageFor, now, resultFor, tagOf } from "../work.ts";
import type { Contender, Probes, Setting, Start } from "./contender.ts";
import { serve } from "./serve.ts";

export interface Timed {
  sentAt: number;
  ms: number;
  reply: string;
  toolRuns: number;
  /** When each of the floor's activities began. */
  activitiesAt: number[];
}

const running = new Map<string, Pick<Timed, "toolRuns" | "activitiesAt">>();
let contender: Contender | undefined;

const probes: Probes = {
  lookup(key: string): string {
    const turn = running.get(key.slice(0, key.indexOf("#")));
    if (turn) turn.toolRuns++;
    return resultFor(key);
  },
  activityRan(session: string): void {
    running.get(session)?.activitiesAt.push(now());
  },
};

const methods = {
  async start(module: string, setting: Setting): Promise<void> {
    await contender?.close?.();
    const { start }: { start: Start } = await import(module);
    contender = await start(setting, probes);
  },
  async turn(session: string, turn: number): Promise<Timed> {
    if (!contender) throw new Error("The contender has not started");
    const counts = { toolRuns: 0, activitiesAt: [] };
    running.set(session, counts);
    const text = messageFor(tagOf(session, turn));
    const sentAt = now();
    const reply = await contender.send(session, text);
    return { sentAt, ms: now() - sentAt, reply, ...counts };
  },
  usage(): { at: number; cpuMs: number; rssBytes: number } {
    const { user, system } = process.cpuUsage();
    return { at: now(), cpuMs: (user + system) / 1000, rssBytes: process.memoryUsage.rss() };
  },
};
export type DriverMethods = typeof methods;
serve(methods);
