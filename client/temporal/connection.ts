import { setMaxListeners } from "node:events";
import { setImmediate as afterTimers, setTimeout as delay } from "node:timers/promises";
import {
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
  NamespaceNotFoundError,
} from "@temporalio/client";
import { isLoopback } from "../../conversation/proxy.js";
import { EverloopError } from "../../protocol/errors.js";
import type { TemporalOptions } from "../settings.js";

/** What both a client's `Connection` and a worker's `NativeConnection` connect with. */
export type ConnectionOptions = Omit<TemporalOptions, "namespace"> & { address: string };

const GRPC = { DEADLINE_EXCEEDED: 4, NOT_FOUND: 5, PERMISSION_DENIED: 7, UNAVAILABLE: 14, UNAUTHENTICATED: 16 };
const CALL_TIMEOUT_MS = 10_000;
const RETRY_DELAY_MS = 200;

function grpcStatusOf(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcStatusOf(error.cause) : undefined;
}

/** Left to itself, gRPC reaches even a server on this machine through `https_proxy`. */
export function channelArgsFor(address: string): Record<string, number> {
  return isLoopback(address) ? { "grpc.enable_http_proxy": 0 } : {};
}

/** A connection whose calls ride out a restart of the server, end in bounded time, and fail with a remedy. */
export class PatientConnection {
  readonly connection: Connection;
  private readonly pending = new Set<AbortController>();
  private closed = false;
  private lastRetry = { at: 0, reason: "" };
  private retriesDue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: ConnectionOptions,
    private readonly remedy: () => string,
  ) {
    const standard = defaultGrpcRetryOptions();
    const retry = makeGrpcRetryInterceptor({
      retryableDecider: (attempt, status) =>
        !this.closed &&
        (status.code === GRPC.UNAVAILABLE
          ? attempt <= CALL_TIMEOUT_MS / RETRY_DELAY_MS
          : standard.retryableDecider(attempt, status)),
      delayFunction: (attempt, status) => {
        const ms = status.code === GRPC.UNAVAILABLE ? RETRY_DELAY_MS : standard.delayFunction(attempt, status);
        this.lastRetry = { at: Math.max(this.lastRetry.at, Date.now() + ms), reason: status.details };
        this.retriesDue = Promise.all([this.retriesDue, delay(ms + 1)]).then(() => {});
        return ms;
      },
    });
    this.connection = Connection.lazy({
      ...options,
      // The SDK writes its own headers into this object.
      metadata: { ...options.metadata },
      interceptors: [retry],
      channelArgs: {
        ...channelArgsFor(options.address),
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 500,
      },
    });
  }

  async call<T>(work: () => Promise<T>): Promise<T> {
    if (this.closed) throw clientClosed();
    const started = Date.now();
    const abort = new AbortController();
    // Temporal's client adds a listener for each request, and one call may poll many times.
    setMaxListeners(0, abort.signal);
    this.pending.add(abort);
    try {
      const { connection } = this;
      return await connection.withAbortSignal(abort.signal, () =>
        connection.withDeadline(started + CALL_TIMEOUT_MS, work),
      );
    } catch (error) {
      throw this.closed ? clientClosed() : this.explain(error, started);
    } finally {
      this.pending.delete(abort);
    }
  }

  /** Proves the address, the credentials and the namespace. */
  async check(namespace: string): Promise<void> {
    try {
      await this.call(() => this.connection.workflowService.describeNamespace({ namespace }));
    } catch (cause) {
      throw grpcStatusOf(cause)?.code === GRPC.NOT_FOUND ? this.noSuchNamespace(namespace, cause) : cause;
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const abort of this.pending) abort.abort();
    // A retry that fires on a closed channel throws where nothing can catch it.
    await this.retriesDue;
    if (this.lastRetry.at > 0) await afterTimers();
    await this.connection.close();
  }

  private noSuchNamespace(namespace: string, cause: unknown): EverloopError {
    return new EverloopError(
      "INVALID_SETTINGS",
      `Temporal at ${this.options.address} has no namespace "${namespace}". Create it, or correct TEMPORAL_NAMESPACE.`,
      { cause },
    );
  }

  private explain(cause: unknown, started: number): unknown {
    if (cause instanceof NamespaceNotFoundError) return this.noSuchNamespace(cause.namespace, cause);
    const status = grpcStatusOf(cause);
    if (!status || cause instanceof EverloopError) return cause;
    const { address } = this.options;
    if (status.code === GRPC.UNAUTHENTICATED || status.code === GRPC.PERMISSION_DENIED) {
      return new EverloopError(
        "INVALID_SETTINGS",
        `Temporal at ${address} refused access (${status.details}). Check TEMPORAL_API_KEY, TEMPORAL_NAMESPACE and the TEMPORAL_TLS_* settings.`,
        { cause },
      );
    }
    // An earlier deadline is the caller's own. Timers can fire a little early.
    const timedOut = status.code === GRPC.DEADLINE_EXCEEDED && Date.now() - started > CALL_TIMEOUT_MS - 100;
    if (!timedOut && status.code !== GRPC.UNAVAILABLE) return cause;
    const reason = this.lastRetry.at > started ? this.lastRetry.reason : `no answer in ${CALL_TIMEOUT_MS / 1000} s`;
    const brief = reason.replace(/^No connection established\. Last error: (Error: )?|\.? ?Resolution note:.*$/gs, "");
    return new EverloopError(
      "TEMPORAL_UNAVAILABLE",
      `Temporal at ${address} cannot be reached (${brief.trim()}). ${this.remedy()}`,
      { cause },
    );
  }
}

function clientClosed(): EverloopError {
  return new EverloopError("CLIENT_CLOSED", "This client is closed. Connect again to go on.");
}
