import { Client } from "@temporalio/client";
import type { Settings } from "../settings.js";
import { type ConnectionOptions, PatientConnection } from "./connection.js";
import type { EmbeddedTemporal } from "./embedded.js";
import { dataConverterFor } from "./encryption.js";

export interface Temporal {
  readonly client: Client;
  readonly namespace: string;
  /** For a worker's `NativeConnection.connect`. */
  readonly connectionOptions: ConnectionOptions;
  /** The address of Temporal's UI, with no slash at its end. Known for the embedded server and for Temporal Cloud. */
  readonly uiUrl: string | undefined;
  readonly embedded: boolean;
  /**
   * Runs `work` once. Its requests wait out a restart of the server, for 10 s in all unless it sets its own deadline.
   * @throws EverloopError `TEMPORAL_UNAVAILABLE`, `INVALID_SETTINGS` or `CLIENT_CLOSED`. Other errors pass unchanged.
   */
  call<T>(work: (client: Client) => Promise<T>): Promise<T>;
  /** Stops the embedded server, if this was its last user. Close a worker's connection first. */
  close(): Promise<void>;
}

async function joinEmbedded(settings: Settings): Promise<EmbeddedTemporal> {
  const { EmbeddedTemporal } = await import("./embedded.js");
  return EmbeddedTemporal.join(settings);
}

function cloudUiUrl(address: string): string | undefined {
  return /\.(tmprl\.cloud|api\.temporal\.io)(:\d+)?$/i.test(address) ? "https://cloud.temporal.io" : undefined;
}

/** Connects to the configured Temporal, or else to the home's embedded one, which is started if need be. */
export async function openTemporal(settings: Settings): Promise<Temporal> {
  const { namespace, ...configured } = settings.temporal;
  const embedded = configured.address ? undefined : await joinEmbedded(settings);
  const connectionOptions = { ...configured, address: embedded?.address ?? (configured.address as string) };
  const patient = new PatientConnection(connectionOptions, () =>
    embedded
      ? (embedded.trouble ?? 'It is the embedded server. Try again, or run "everloop doctor".')
      : "Start it, check TEMPORAL_ADDRESS and the TLS settings, or unset TEMPORAL_ADDRESS to use the embedded Temporal.",
  );
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= patient.close().finally(() => embedded?.close());
    return closed;
  };

  try {
    await patient.check(namespace);
  } catch (error) {
    await close();
    throw error;
  }
  const dataConverter = dataConverterFor(settings.encryptionKeys);
  const client = new Client({ connection: patient.connection, namespace, dataConverter });
  return {
    client,
    namespace,
    connectionOptions,
    get uiUrl(): string | undefined {
      return embedded?.uiUrl ?? cloudUiUrl(connectionOptions.address);
    },
    embedded: embedded !== undefined,
    call: (work) => patient.call(() => work(client)),
    close,
  };
}
