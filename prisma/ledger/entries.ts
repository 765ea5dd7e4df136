// What was spent, by whom and on what. An entry is written in the commit of the step that spent it.
import { digestOf, randomId } from "../../conversation/ids.js";
import { cleanText } from "../../conversation/text.js";
import type { Purpose, Usage } from "../../protocol/usage.js";
import type { LedgerEntry } from "../generated/sqlite/client.js";
import type { SessionRecord } from "../records.js";
import { type Reach, Table } from "../store/table.js";

export const ledgerTable = new Table<LedgerEntry>("everloop_ledger");

export interface Expense {
  assistant: string;
  model: string;
  purpose: Purpose;
  usage: Usage;
}

export function userDigestOf(userId: string): string {
  return digestOf("user", userId);
}

/** It only adds a row, so a tenant's sessions never wait for each other. */
export async function recordExpense(
  tx: Reach & { session: SessionRecord; now: Date },
  { assistant, model, purpose, usage }: Expense,
): Promise<void> {
  const { promptTokens, completionTokens, totalTokens } = usage;
  const { cachedTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0, cost = 0 } = usage;
  if (totalTokens === 0 && cost === 0) return;
  const { tenantId, userId } = tx.session;
  const payer = { tenantId, userId, userDigest: userDigestOf(userId) };
  const counts = { promptTokens, completionTokens, totalTokens, cachedTokens, cacheWriteTokens, reasoningTokens, cost };
  await ledgerTable.insert(tx, [
    { at: tx.now, id: randomId(), ...payer, assistant, model: cleanText(model), purpose, ...counts },
  ]);
}

/**
 * A session that was started without a user is its own, so the ledger must drop that name with it. The digest stays,
 * or an end user could erase a session of their own name to get a fresh budget.
 */
export async function unnameSession(tx: Reach, { id, userId }: SessionRecord): Promise<void> {
  if (userId !== id) return;
  const isLast = "AND NOT EXISTS (SELECT 1 FROM sessions WHERE user_id = ? AND id <> ?)";
  await ledgerTable.update(tx, { userDigest: userDigestOf(userId) }, { userId: null }, isLast, userId, id);
}

/** The amounts stay, in the totals of the tenant, the assistant and the model. */
export async function unnameUser(tx: Reach, userId: string): Promise<void> {
  await ledgerTable.update(tx, { userDigest: userDigestOf(userId) }, { userId: null, userDigest: null });
}
