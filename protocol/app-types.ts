// Interfaces that an application fills in with `declare module "everloop"`, to type what it hands to its tools.

/** The application's `env` keys, each with the type of its value. */
// biome-ignore lint/suspicious/noEmptyInterface: an application adds the members
export interface EnvTypes {}

/** The names of the application's secrets, each as a `string`. Once there is one, no other name compiles. */
// biome-ignore lint/suspicious/noEmptyInterface: an application adds the members
export interface SecretTypes {}

/** The type of an `env` key, or `Otherwise` for one that is not declared. */
export type EnvValue<Key extends string, Otherwise> = Key extends keyof EnvTypes ? EnvTypes[Key] : Otherwise;

export type EnvValues<Otherwise> = [keyof EnvTypes] extends [never]
  ? Record<string, Otherwise>
  : Partial<EnvTypes> & Record<string, unknown>;

export type Secrets = [keyof SecretTypes] extends [never] ? Record<string, string> : Partial<SecretTypes>;
