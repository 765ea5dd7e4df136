import type { Variant } from "./child/contender.ts";

export interface Entrant {
  label: string;
  module: URL;
  temporal?: "tuned" | "stock";
  database?: "sqlite" | "postgres";
  variant?: Variant;
}

const own = (name: string): URL => new URL(`contenders/${name}.ts`, import.meta.url);
const peer = (name: string): URL => new URL(`../peers/${name}.ts`, import.meta.url);

const floor = { module: own("floor"), temporal: "tuned" } as const;
const aiSdk = { module: peer("ai-sdk"), temporal: "tuned" } as const;
const langGraph = { module: peer("langgraph"), database: "sqlite" } as const;
const everloop = { module: own("everloop"), temporal: "tuned", database: "sqlite" } as const;
const stock = { temporal: "stock", variant: { stock: true } } as const;

/** Several steps in one activity. */
export const GROUPED: Variant = { stepsPerActivity: 25 };

const entrants = {
  everloop: { ...everloop, label: "Everloop, memory off" },
  "everloop-memory": { ...everloop, label: "Everloop as it comes, memory on", variant: { memory: true } },
  "everloop-local": { ...everloop, label: "Everloop, `local` tools", variant: { localTools: true } },
  "everloop-grouped": { ...everloop, label: "Everloop, `stepsPerActivity: 25`", variant: GROUPED },
  "everloop-postgres": { ...everloop, label: "Everloop on PostgreSQL", database: "postgres" },
  "everloop-postgres-grouped": {
    ...everloop,
    label: "Everloop on PostgreSQL, `stepsPerActivity: 25`",
    database: "postgres",
    variant: GROUPED,
  },
  "everloop-stock": { ...everloop, label: "Everloop on an untuned server", temporal: "stock" },
  floor: { ...floor, label: "Floor: seven empty activities" },
  "floor-3-local": { ...floor, label: "Floor, three of them local", variant: { localTools: true } },
  "floor-7-local": { ...floor, label: "Floor, all seven local", variant: { localTools: true, localModel: true } },
  "floor-stock": { ...floor, ...stock, label: "Floor as it comes" },
  "ai-sdk": { ...aiSdk, label: "Temporal AI SDK, tuned" },
  "ai-sdk-stock": { ...aiSdk, ...stock, label: "Temporal AI SDK as it comes" },
  langgraph: { ...langGraph, label: "LangGraph on SQLite" },
  "langgraph-delta": { ...langGraph, label: "LangGraph, delta channel", variant: { deltaChannel: true } },
  dbos: { module: peer("dbos"), database: "postgres", label: "DBOS on PostgreSQL" },
  bare: { module: own("bare"), label: "Bare loop, not durable" },
} satisfies Record<string, Entrant>;

export type Name = keyof typeof entrants;
export const ENTRANTS: Record<Name, Entrant> = entrants;
export const NAMES = Object.keys(ENTRANTS) as Name[];

export const isPeer = (name: Name): boolean => ENTRANTS[name].module.pathname.includes("/bench/peers/");
export const isFloor = (name: Name): boolean => ENTRANTS[name].module === floor.module;
