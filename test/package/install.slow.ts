// `npm run test:install`: whole installs, with every install script. The git URL installs the last commit.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { root } from "../docs/markdown.js";
import { expectToWork, pack, run, userProject } from "./user-project.js";

const folder = mkdtempSync(join(tmpdir(), "everloop-test-node-"));
const node24 = join(folder, "24");

beforeAll(() =>
  run("micromamba", ["create", "--yes", "--quiet", "--prefix", node24, "-c", "conda-forge", "nodejs=24"]),
);
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const sources = {
  "its tarball": async () => (await pack()).tarball,
  "a git URL": async () =>
    `git+${pathToFileURL(root)}#${(await run("git", ["rev-parse", "HEAD"], { cwd: root })).stdout.trim()}`,
};

describe.each([
  [process.versions.node.split(".")[0], {}],
  ["24", { PATH: join(node24, "bin") + delimiter + process.env.PATH, npm_config_nodedir: node24 }],
])("on Node %s", (major, variables) => {
  test.each(Object.entries(sources))(
    "the package, installed from %s, runs the README's first example",
    async (_, source) => {
      // Where SQLite has to be compiled, this takes a quarter of the time.
      const project = userProject({ variables: { ...variables, CFLAGS: "-O0", CXXFLAGS: "-O0" } });
      expect((await project.run("node", ["--version"])).stdout).toMatch(`v${major}.`);

      await project.run("npm", ["install", "--no-audit", await source()]);

      await expectToWork(project);
    },
  );
});
