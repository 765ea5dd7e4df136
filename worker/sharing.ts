// Lets sessions run beside a worker's own workflows, with neither changing how the other's payloads are read.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { DataConverter, PayloadCodec, SerializationContext } from "@temporalio/common";
import type { BundleOptions } from "@temporalio/worker";
import { dataConverterFor } from "../client/temporal/encryption.js";
import { WORKFLOW_ID_PREFIX } from "../protocol/signals.js";
import type { Loop } from "../workflows/loop/define-loop.js";
import { fileOf, ownPath, withLoops } from "./bundle.js";

const load = (path: string): string => `require(${JSON.stringify(path)})`;

/** Adds Everloop's workflows, the modules that define `loops` and the forgiving converter to a bundle. */
export function joinWorkflows(options: BundleOptions, loops: Loop[]): BundleOptions {
  const folder = mkdtempSync(join(tmpdir(), "everloop-bundle-"));
  const write = (name: string, lines: string[]): string => {
    writeFileSync(join(folder, name), lines.join(";\n"));
    return join(folder, name);
  };
  const workflows = ownPath("../workflows/index.js");
  const converter = ownPath("../workflows/payload-converter.js");
  const { workflowsPath, payloadConverterPath, webpackConfigHook = (config) => config } = options;
  return {
    ...options,
    workflowsPath: write("workflows.cjs", [
      ...loops.map((loop) => load(fileOf(loop))),
      `module.exports = { ...${load(workflowsPath)}, session: ${load(workflows)}.session, everloopSchedule: ${load(workflows)}.everloopSchedule }`,
    ]),
    payloadConverterPath: payloadConverterPath
      ? write("converter.cjs", [
          `exports.payloadConverter = ${load(converter)}.forgiving(${load(payloadConverterPath)}.payloadConverter)`,
        ])
      : converter,
    webpackConfigHook: (config) =>
      webpackConfigHook({
        ...withLoops(config),
        plugins: [
          ...(config.plugins ?? []),
          { apply: ({ hooks }) => hooks.done.tap("everloop", () => rmSync(folder, { recursive: true, force: true })) },
        ],
      }),
  };
}

function isOfSession(context: SerializationContext | undefined): boolean {
  return context?.type !== "nexus" && context?.workflowId?.startsWith(WORKFLOW_ID_PREFIX) === true;
}

/** The codec, for sessions alone or for every other workflow. */
function limited(codec: PayloadCodec, forSessions: boolean): PayloadCodec {
  const applies = (context?: SerializationContext): boolean => isOfSession(context) === forSessions;
  return {
    encode: async (payloads, context) => (applies(context) ? codec.encode(payloads, context) : payloads),
    decode: async (payloads, context) => (applies(context) ? codec.decode(payloads, context) : payloads),
  };
}

/** Sessions get Everloop's encryption and no other codec, since Everloop's clients could not undo it. */
export function joinDataConverter(own: DataConverter | undefined, encryptionKeys: string[]): DataConverter {
  const { payloadCodecs } = dataConverterFor(encryptionKeys);
  return {
    // A worker takes this converter only as a path.
    ...(payloadCodecs.length > 0 && { failureConverterPath: ownPath("./failure-converter.cjs") }),
    ...own,
    payloadCodecs: [
      ...(own?.payloadCodecs ?? []).map((codec) => limited(codec, false)),
      ...payloadCodecs.map((codec) => limited(codec, true)),
    ],
  };
}
