import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DevServer, kill, untilReady } from "../../client/temporal/dev-server.js";
import { LOOPBACK } from "../../client/temporal/ports.js";
import { messageOf } from "../../protocol/errors.js";
import type { Setting } from "./child/contender.ts";
import type { DriverMethods } from "./child/driver.ts";
import type { ModelMethods } from "./child/model.ts";
import type { ReaderMethods } from "./child/reader.ts";
import { Child } from "./child-process.ts";
import { ENTRANTS, type Name } from "./entrants.ts";
import { Runner } from "./runner.ts";
import { askPostgres, launchTemporal } from "./servers.ts";
import { type Node, setUpPostgres } from "./set-up.ts";
import type { Sizes } from "./sizes.ts";

export interface Bench {
  node: Node;
  temporalBin: string;
  sizes: Sizes;
  /** The chosen contenders. */
  names: Name[];
  /** Where each contender's process writes a CPU profile. */
  profileFolder?: string;
}

/** Fresh servers, a model and the contenders that share them. Each server starts when it is first needed. */
export class Rig {
  readonly folder = mkdtempSync(join(tmpdir(), "everloop-bench-run-"));
  readonly model: Child<ModelMethods>;
  readonly modelUrl: Promise<string>;
  readonly temporals: Partial<Record<"tuned" | "stock", DevServer>> = {};
  readonly #children: Child<unknown>[] = [];
  #postgres: { url: string; remove(): void } | undefined;

  constructor(readonly bench: Bench) {
    process.once("exit", this.#sweep);
    this.model = this.#fork("model.ts");
    this.modelUrl = this.model.call("listen");
  }

  /** A contender that cannot start is returned dead. */
  async enter(name: Name): Promise<Runner> {
    const { temporal, database, variant = {} } = ENTRANTS[name];
    const { sizes } = this.bench;
    const setting: Setting = {
      name,
      folder: join(this.folder, name),
      modelUrl: await this.modelUrl,
      temporalAddress: temporal && (await this.temporalAddress(temporal)),
      postgresUrl: database === "postgres" ? await this.database(name.replaceAll("-", "_")) : undefined,
      contextTokens: sizes.contextTokens,
      variant,
    };
    mkdirSync(setting.folder);
    return this.start(name, setting);
  }

  /** Given a running contender's setting, this is a second worker on the same data. */
  async start(name: Name, setting: Setting): Promise<Runner> {
    const { profileFolder } = this.bench;
    const flags = profileFolder ? ["--cpu-prof", `--cpu-prof-dir=${join(profileFolder, name)}`] : [];
    const runner = new Runner(name, setting, this.#fork<DriverMethods>("driver.ts", flags), this.model);
    await runner.start(setting.variant).catch((error) => runner.die(0, messageOf(error)));
    return runner;
  }

  async enterAll(): Promise<Runner[]> {
    const runners: Runner[] = [];
    for (const name of this.bench.names) runners.push(await this.enter(name));
    return runners;
  }

  async temporalAddress(kind: "tuned" | "stock"): Promise<string> {
    this.temporals[kind] ??= await launchTemporal(this.bench.temporalBin, join(this.folder, kind), kind);
    await untilReady(this.temporals[kind]);
    return `${LOOPBACK}:${this.temporals[kind].port}`;
  }

  async readerOf({ setting }: Runner): Promise<Child<ReaderMethods>> {
    const reader = this.#fork<ReaderMethods>("reader.ts");
    await reader.call("connect", setting);
    return reader;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#children.map((child) => child.stop()));
    process.off("exit", this.#sweep);
    this.#sweep();
  }

  /** Synchronous, so that it also runs on Ctrl-C. The servers would outlive this process. */
  readonly #sweep = (): void => {
    for (const child of this.#children) child.kill();
    for (const server of Object.values(this.temporals)) kill(server);
    this.#postgres?.remove();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  };

  #fork<Methods>(file: string, flags?: string[]): Child<Methods> {
    const child = new Child<Methods>(this.bench.node, file, this.folder, flags);
    this.#children.push(child as Child<unknown>);
    return child;
  }

  async database(name: string): Promise<string> {
    // The tests' module reads this variable as it loads.
    process.env.EVERLOOP_TEST_POSTGRES_BIN = setUpPostgres();
    this.#postgres ??= await (await import("../../test/support/postgres-server.js")).startPostgres();
    await askPostgres(this.#postgres.url, `CREATE DATABASE ${name}`);
    return new URL(name, this.#postgres.url).href;
  }
}
