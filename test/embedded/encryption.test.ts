import { randomBytes } from "node:crypto";
import { expect, inject, test } from "vitest";
import { resolveSettings } from "../../dist/client/settings.js";
import { dataConverterFor } from "../../dist/client/temporal/encryption.js";
import { openTemporal } from "../../dist/client/temporal/index.js";

const encryptionKeys = [randomBytes(32).toString("base64")];

test("an encrypted payload hides its text and refuses a change, and a plain one is still read", async () => {
  const [codec] = dataConverterFor(encryptionKeys).payloadCodecs;
  const plain = { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from('"sword\nfish"') };
  const [sealed] = await codec.encode([plain]);

  expect(sealed.data.includes("sword")).toBe(false);
  expect(await codec.decode([sealed, plain])).toEqual([plain, plain]);
  sealed.data[20] ^= 1;
  await expect(codec.decode([sealed])).rejects.toThrow("unable to authenticate");
});

test("with a key, a failure's message moves into a payload, where it is encrypted", async () => {
  const settings = resolveSettings({ temporal: { address: inject("temporalAddress") }, encryptionKeys });
  const temporal = await openTemporal(settings);
  await temporal.close();
  const { failureConverter, payloadConverter } = temporal.client.options.loadedDataConverter;

  const { encodedAttributes, ...readable } = failureConverter.errorToFailure(new Error("swordfish"), payloadConverter);

  expect(JSON.stringify(readable)).not.toContain("swordfish");
  expect(payloadConverter.fromPayload(encodedAttributes)).toMatchObject({ message: "swordfish" });
});
