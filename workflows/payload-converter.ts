import { defaultPayloadConverter, type Payload, type PayloadConverter } from "@temporalio/workflow";

/** Reads a payload that cannot be decoded as nothing. Otherwise one such signal would stop the session for good. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as T;
    }
  },
};
