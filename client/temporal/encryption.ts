import {
  DefaultFailureConverter,
  defaultPayloadConverter,
  type LoadedDataConverter,
  type Payload,
  type PayloadCodec,
} from "@temporalio/common";
import { EverloopError } from "../../protocol/errors.js";
import { MARK_VALUE } from "../../protocol/signals.js";
import { type Key, parseKey, seal, unseal } from "../cipher.js";

const ENCODING = "binary/encrypted";

function mapValues<A, B>(record: Record<string, A>, change: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}

/** The plain text is the payload's metadata as one line of JSON, then its data. */
function encrypt({ metadata, data }: Payload, key: Key): Payload {
  const header = JSON.stringify(mapValues(metadata ?? {}, (value) => Buffer.from(value).toString("base64")));
  return {
    metadata: { encoding: Buffer.from(ENCODING), "encryption-key-id": Buffer.from(key.id) },
    data: seal(Buffer.concat([Buffer.from(`${header}\n`), data ?? Buffer.alloc(0)]), key),
  };
}

function decrypt(payload: Payload, keys: Key[]): Payload {
  const label = (name: string): string => Buffer.from(payload.metadata?.[name] ?? []).toString();
  // Payloads from before encryption was turned on, and from plain Temporal clients.
  if (label("encoding") !== ENCODING) return payload;
  const key = keys.find(({ id }) => id === label("encryption-key-id"));
  if (!key) {
    throw new EverloopError(
      "INVALID_SETTINGS",
      `Temporal holds data that was encrypted with key ${label("encryption-key-id")}, which is not among this process's keys. Add it to EVERLOOP_ENCRYPTION_KEYS.`,
    );
  }
  const plain = unseal(payload.data ?? Buffer.alloc(0), key);
  const end = plain.indexOf("\n");
  const header: Record<string, string> = JSON.parse(plain.subarray(0, end).toString());
  return { metadata: mapValues(header, (value) => Buffer.from(value, "base64")), data: plain.subarray(end + 1) };
}

const MARK = Buffer.from(JSON.stringify(MARK_VALUE));
const isMark = ({ data }: Payload): boolean => data != null && MARK.equals(data);

/** Encrypts with the first key, if there is one, and decrypts with any. */
export function dataConverterFor(encryptionKeys: string[]): LoadedDataConverter {
  const keys = encryptionKeys.map(parseKey);
  const [current] = keys;
  // That moves a failure's message and stack into a payload, where encryption reaches them.
  const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: current !== undefined });
  const converters = { payloadConverter: defaultPayloadConverter, failureConverter };
  if (!current) return { ...converters, payloadCodecs: [] };
  const codec: PayloadCodec = {
    encode: async (payloads) => payloads.map((payload) => (isMark(payload) ? payload : encrypt(payload, current))),
    decode: async (payloads) => payloads.map((payload) => decrypt(payload, keys)),
  };
  return { ...converters, payloadCodecs: [codec] };
}
