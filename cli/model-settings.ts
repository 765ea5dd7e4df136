/** The model of the general assistant and of the demonstration. An app names its own. */
export function defaultModel(): string {
  return process.env.EVERLOOP_MODEL?.trim() || "gpt-6-luna";
}

export function hasProvider(): boolean {
  return Boolean(process.env.OPENAI_API_KEY?.trim() || process.env.OPENAI_BASE_URL?.trim());
}
