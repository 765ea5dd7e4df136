// The package ships the console as static files. A build makes them again only when their sources changed.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const source = "console";
const cache = "node_modules/.cache/everloop";
// Beside its own, the console imports code only from these.
const inputs = [source, "conversation", "protocol", "package-lock.json", "scripts/bundle-console.mjs"];

function filesOf(path) {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => filesOf(join(path, name)));
}

/** The bundled libraries are not installed with the package, so their licences travel with the bundle. */
function licencesOf(metafile) {
  const folders = Object.keys(metafile.inputs).flatMap(
    (file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
  );
  const texts = [...new Set(folders)].sort().map((folder) => {
    const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, licence), "utf8")}`;
  });
  return texts.join("\n\n");
}

async function bundleInto(outdir) {
  const { build } = await import("esbuild");
  const { metafile } = await build({
    entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => join(source, file)),
    loader: { ".html": "copy", ".svg": "copy" },
    outdir,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    legalComments: "none",
    metafile: true,
  });
  writeFileSync(join(outdir, "LICENSES.txt"), licencesOf(metafile));
}

export async function bundleConsole() {
  const hash = createHash("sha256");
  for (const file of inputs.flatMap(filesOf).sort()) hash.update(file).update(readFileSync(file));
  const cached = join(cache, `console-${hash.digest("hex")}`);
  if (!existsSync(cached)) {
    console.error("Bundling the console…");
    const draft = `${cached}.${process.pid}`;
    await bundleInto(draft);
    if (existsSync(cached)) rmSync(draft, { recursive: true });
    else renameSync(draft, cached);
  }
  cpSync(cached, join("dist", source), { recursive: true });
}
