/** The text of each file in `prisma/migrations`, by dialect and name. Written by scripts/embed-files.mjs. */
declare const files: Record<"sqlite" | "postgresql", Record<string, string>>;
export default files;
