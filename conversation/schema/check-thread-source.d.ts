/** A script that answers each message with what check-thread.ts makes of it. Written by scripts/embed-files.mjs. */
declare const source: string;
export default source;
