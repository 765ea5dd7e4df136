// Prisma's client installs query compilers for five databases, and the tokenizer every vocabulary in three formats:
// 100 MB, of which Everloop loads 13. The package carries those parts itself, and the libraries are needed only to build it.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

const VENDOR = "dist/vendor";
const PRISMA = "@prisma/client";
const TOKENIZER = "gpt-tokenizer";
const SPECIFIER = new RegExp(`(?<=(?:from |import\\(|require\\()")(${PRISMA}|${TOKENIZER})/([^"]+)`, "g");

function copy(library, from, to) {
  mkdirSync(join(VENDOR, library), { recursive: true });
  copyFileSync(join("node_modules", library, from), join(VENDOR, library, to));
}

/** For each library: the name that one of its modules gets, and how that file is made. */
const LIBRARIES = {
  // Its runtime is already bundled.
  [PRISMA]: {
    fileOf: (module) => module.replace(/^runtime\/(.*?)(\.mjs)?$/, "$1.mjs"),
    write(module, file) {
      copy(PRISMA, `runtime/${file}`, file);
      const types = file.replace(/mjs$/, "d.mts");
      if (!module.endsWith(".mjs")) copy(PRISMA, `runtime/${types}`, types);
    },
  },
  [TOKENIZER]: {
    fileOf: (module) => module.replace(/^encoding\/(.*)$/, "$1.cjs"),
    async write(module, file) {
      const { build } = await import("esbuild");
      const outfile = join(VENDOR, TOKENIZER, file);
      await build({
        entryPoints: [`${TOKENIZER}/${module}`],
        outfile,
        bundle: true,
        platform: "node",
        minify: true,
        charset: "utf8",
      });
    },
  },
};

/** Points the built code at copies of the modules that it imports from these libraries. */
export async function vendorLibraries() {
  const used = new Map();
  for (const name of readdirSync("dist", { recursive: true }).filter((name) => /\.(js|d\.ts)$/.test(name))) {
    const path = join("dist", name);
    const code = readFileSync(path, "utf8");
    const changed = code.replaceAll(SPECIFIER, (specifier, library, module) => {
      const { fileOf, write } = LIBRARIES[library];
      used.set(specifier, () => write(module, fileOf(module)));
      return `./${relative(dirname(path), join(VENDOR, library, fileOf(module))).replaceAll("\\", "/")}`;
    });
    if (changed !== code) writeFileSync(path, changed);
  }
  for (const library of Object.keys(LIBRARIES)) copy(library, "LICENSE", "LICENSE");
  await Promise.all([...used.values()].map((write) => write()));
}
