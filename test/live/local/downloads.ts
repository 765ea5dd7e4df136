// What the local run needs. It is fetched once, into a cache that every checkout shares.
import { execFileSync } from "node:child_process";
import { createWriteStream, existsSync, mkdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { fetchOptionsFor } from "../../../conversation/proxy.js";

export const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "everloop", "live");

// By Hugging Face, under Apache 2.0.
const WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct/resolve/12fd25f77366fa6b3b4b768ec3050bf629380bac";
const FILES = [
  "config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "model.safetensors",
];

/** Installs a conda-forge package, and returns the path of its program. */
export function install(name: string, version: string, program: string): string {
  const prefix = join(CACHE, `${name}-${version}`);
  const path = join(prefix, "bin", program);
  if (existsSync(path)) return path;
  console.log(`Installing ${name} ${version} from conda-forge into ${prefix}`);
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge"];
  try {
    execFileSync("micromamba", [...args, `${name}=${version}=cpu*`], { stdio: "inherit" });
  } catch (cause) {
    throw new Error(`${name} could not be installed. That needs micromamba on the PATH, and conda-forge.`, { cause });
  }
  return path;
}

/** Resolves to the folder of the model's safetensors and tokenizer. */
export async function downloadWeights(): Promise<string> {
  const folder = join(CACHE, "smollm2-135m-instruct");
  mkdirSync(folder, { recursive: true });
  for (const file of FILES.filter((name) => !existsSync(join(folder, name)))) {
    const url = `https://huggingface.co/${WEIGHTS}/${file}`;
    console.log(`Downloading ${url}`);
    const response = await fetch(url, await fetchOptionsFor());
    if (!response.ok || !response.body) throw new Error(`${url} answered ${response.status}.`);
    await pipeline(response.body, createWriteStream(join(folder, `${file}.part`)));
    renameSync(join(folder, `${file}.part`), join(folder, file));
  }
  return folder;
}
