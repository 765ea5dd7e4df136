// The morning of examples/analyst, as a scenario.
import assert from "node:assert/strict";
import type { CrashTestOptions } from "everloop/testing";
import { playMorning } from "../../examples/analyst/morning.js";
import { script } from "../../examples/analyst/script.js";

export const REPORT = `# Norway

- Figures: 99000 euros of revenue, 3300 of refunds
- News: A port strike delays parcels in Norway.
- Audit: Refunds are 3.3% of revenue, which is usual.
`;

export const analyst: CrashTestOptions = {
  app: new URL("../../examples/analyst/app.ts", import.meta.url),
  model: script,
  async scenario({ client, id }) {
    const session = await playMorning(client, id, () => {});
    assert.equal(await session.files.readText("report.md"), REPORT);
    const pages = (await session.files.readText("news.md")).match(/\d+/g);
    assert.equal(pages?.join(), "1,2,3,4,5,6,7,8,9,10");
  },
  async effects({ id, query }) {
    return (await query`SELECT id FROM sessions WHERE id LIKE ${`${id}%`}`).map(() => "a run");
  },
};
