import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import { updateTurn } from "../prisma/store/turns.js";
import { LIMITS } from "../protocol/limits.js";
import type { Feedback } from "../protocol/state.js";
import { requireHost, type SessionLink } from "./session-link.js";

export type FeedbackInput = Omit<Feedback, "at">;

export const feedbackShape = {
  score: z.number().optional(),
  comment: z.string().max(LIMITS.feedbackCommentLength).optional(),
};

const feedbackSchema = z
  .strictObject({ ...feedbackShape, by: idSchema.optional() })
  .refine(({ score, comment }) => score !== undefined || comment, "Give a score, a comment or both");

export async function giveFeedback(session: SessionLink, turnId: string, given: FeedbackInput): Promise<void> {
  const feedback = validate(feedbackSchema, given, "INVALID_ARGUMENT", "The feedback");
  await session.write(async (tx) => {
    const turn = await requireHost(tx, turnId);
    await updateTurn(tx, turn, { feedback: { ...feedback, at: tx.now.toISOString() } });
    tx.emit(turn.id, { type: "feedback.given", ...feedback });
  });
}
