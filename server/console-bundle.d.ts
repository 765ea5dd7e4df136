/** The text of each file of the built console. Written by scripts/embed-files.mjs. */
declare const files: Record<string, string>;
export default files;
