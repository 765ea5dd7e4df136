export const model: string = process.env.EVERLOOP_MODEL?.trim() || "gpt-6-luna";
