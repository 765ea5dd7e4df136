import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installPacked, userProject } from "../package/user-project.js";

const PROGRAM = `
import { createAssistant, EverloopError } from "everloop";
import { type Client, connect } from "everloop/client";
import { createApp } from "everloop/server";
import { says } from "everloop/testing";
import { askUser } from "everloop/tools";
import { defineLoop } from "everloop/workflows";

async function main() {
  const assistant = createAssistant({ name: "helper", model: "gpt-4o", tools: [askUser] });
  const client: Client = await connect();
  // @ts-expect-error The types are the real ones, and not any.
  const failure = await client.getSession(7).catch((error: unknown) => error);
  const { status } = await createApp(client, { authorize: () => true }).request("/v1/sessions");
  console.log(assistant.name, failure instanceof EverloopError, status, typeof says, typeof defineLoop);
  await client.close();
}
void main();
`;

test("a CommonJS project compiles against the types and runs, under each module setting of TypeScript 5", async () => {
  const project = userProject({ manifest: { type: "commonjs" } });
  await installPacked(project, ["typescript@5", "@types/node@20"]);
  writeFileSync(join(project.cwd, "main.ts"), PROGRAM);

  for (const module of ["commonjs", "node16", "nodenext"]) {
    const flags = ["--module", module, "--target", "es2022", "--strict", "--skipLibCheck", "--outDir", module];
    const compiled = await project.run("node_modules/.bin/tsc", [...flags, "main.ts"]).catch((error) => error);
    expect([module, compiled.stdout]).toEqual([module, ""]);
    expect((await project.run("node", [`${module}/main.js`])).stdout).toBe("helper true 200 function function\n");
  }
});
