import { Download, FileText, Trash2, Upload } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { LIMITS } from "../../protocol/limits.js";
import type { FileInfo } from "../../server/api-types.js";
import { formatSize, formatTime } from "../format.js";
import { Picture, Value } from "../parts/content.js";
import { type Ask, Dialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { usePages } from "../parts/pages.js";
import { Problem } from "../parts/problem.js";
import { exists, open, path, send } from "../state/api.js";
import { toDataUrl } from "../state/attach.js";
import { attempt, explain } from "../state/notices.js";
import type { SessionStore } from "../state/session-store.js";

const DOWNLOAD_START_MS = 60_000;

/** A link could not carry the token. The bytes lose their type, so that a browser can only save them. */
async function download(target: string, name: string): Promise<void> {
  const bytes = await (await open(target)).blob();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}

async function readPreview(target: string, { path: name, mediaType }: FileInfo): Promise<VNode> {
  const bytes = await (await open(target)).blob();
  if (mediaType.startsWith("image/")) return <Picture url={await toDataUrl(bytes)} alt={name} />;
  const text = await bytes.text();
  return /[\0\uFFFD]/.test(text) ? (
    <p>This file cannot be shown here. Download it.</p>
  ) : (
    <Value label="Content" value={text} />
  );
}

function Preview({ target, file, onClose }: { target: string; file: FileInfo; onClose: () => void }): VNode {
  const [shown, setShown] = useState(<p>Loading…</p>);
  useEffect(
    () => void readPreview(target, file).then(setShown, (error) => setShown(<Problem text={explain(error)} />)),
    [],
  );
  return (
    <Dialog title={file.path} isWide onClose={onClose}>
      {shown}
    </Dialog>
  );
}

export function FilesPanel({ store, ask }: { store: SessionStore; ask: Ask }): VNode {
  const picker = useRef<HTMLInputElement>(null);
  const { items, footer } = usePages<FileInfo>(`${store.base}/files`, store.info.value?.cursor);
  const targetOf = (name: string): string => store.base + path`/files/${name}`;

  async function upload(files: File[]): Promise<void> {
    const taken: string[] = [];
    for (const { name, size } of files) {
      if (size > LIMITS.contentBytes)
        throw new Error(
          `${name} is ${formatSize(size)}, and a file can have ${formatSize(LIMITS.contentBytes)}. Nothing was added.`,
        );
      if (await exists(targetOf(name))) taken.push(name);
    }
    async function write(): Promise<void> {
      for (const file of files) await open(targetOf(file.name), { method: "PUT", body: file });
    }
    if (taken.length === 0) return write();
    ask((onClose) => (
      <Dialog title={`Replace ${taken.join(", ")}?`} action="Replace" isDangerous onSubmit={write} onClose={onClose}>
        <p>The workspace has a file of that name already.</p>
      </Dialog>
    ));
  }

  function remove(name: string): void {
    ask((onClose) => (
      <Dialog
        title={`Delete ${name}?`}
        action="Delete"
        isDangerous
        onSubmit={() => send("DELETE", targetOf(name))}
        onClose={onClose}
      >
        <p>The assistant can no longer read it.</p>
      </Dialog>
    ));
  }

  return (
    <>
      <div class="actions">
        <small>The workspace, which the assistant's file tools see</small>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            const files = [...(currentTarget.files ?? [])];
            currentTarget.value = "";
            void attempt(() => upload(files));
          }}
        />
        <button type="button" onClick={() => picker.current?.click()}>
          <Upload /> Add files
        </button>
      </div>
      {items?.length === 0 && <p class="hint">No files yet.</p>}
      {items?.map((file) => (
        <article key={file.path} class="card file-row">
          <button
            type="button"
            class="quiet"
            onClick={() => ask((onClose) => <Preview target={targetOf(file.path)} file={file} onClose={onClose} />)}
          >
            <FileText />
            <span>
              <bdi>{file.path}</bdi>
              <small>
                {formatSize(file.size)} · {formatTime(file.updatedAt)}
              </small>
            </span>
          </button>
          <IconButton
            icon={Download}
            label={`Download ${file.path}`}
            onClick={() => attempt(() => download(targetOf(file.path), file.path))}
          />
          <IconButton icon={Trash2} label={`Delete ${file.path}`} onClick={() => remove(file.path)} />
        </article>
      ))}
      {footer}
    </>
  );
}
