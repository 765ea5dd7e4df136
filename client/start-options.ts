import { z } from "zod";
import { toTemplateData } from "../conversation/jinja/template-data.js";
import { idSchema } from "../conversation/validate.js";
import type { EnvValues } from "../protocol/app-types.js";
import type { Json } from "../protocol/json.js";
import { detailsShape, type SessionDetails } from "./session-details.js";

export interface StartOptions extends SessionDetails {
  /** Whose memory the session uses. Default: the session's id. */
  userId?: string;
  /** Set it when an end user picked the id. `startSession` then hands that session only to a caller who names its user. */
  idChosenByUser?: boolean;
  /** The organisation that it belongs to. Lists, usage reports, budgets and `authorize` go by it. */
  tenantId?: string;
  /** Laid over the assistant's, and stored as JSON. A date becomes its ISO 8601 text. */
  templateParams?: Record<string, unknown>;
  /** Laid over the assistant's, and stored, so keep keys out of it. */
  env?: EnvValues<Json>;
}

const values = z.record(z.string(), z.json("Expected JSON")).optional();
export const startSchema = z.strictObject({
  ...detailsShape,
  userId: idSchema.optional(),
  tenantId: idSchema.optional(),
  idChosenByUser: z.boolean().optional(),
  templateParams: z.preprocess(toTemplateData, values).optional(),
  env: z.record(idSchema, z.json("Expected JSON")).optional(),
});
