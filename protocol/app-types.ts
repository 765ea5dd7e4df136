// Interfaces that an application fills in with `declare module "everloop"`, to type what it hands to its tools.
import type { Json } from "./json.js";

/** The application's `env` keys, each with the type of its value. */
// biome-ignore lint/suspicious/noEmptyInterface: an application adds the members
export interface EnvTypes {}

/** The names of the application's secrets, each as a `string`. Once there is one, no other name compiles. */
// biome-ignore lint/suspicious/noEmptyInterface: an application adds the members
export interface SecretTypes {}

/** A key that is not declared takes any JSON. */
export type SetEnv = [keyof EnvTypes] extends [never]
  ? (key: string, value: Json) => void
  : <Key extends string>(key: Key, value: Key extends keyof EnvTypes ? EnvTypes[Key] : Json) => void;

export type EnvValues<Otherwise> = [keyof EnvTypes] extends [never]
  ? Record<string, Otherwise>
  : Partial<EnvTypes> & Record<string, unknown>;

export type Secrets = [keyof SecretTypes] extends [never] ? Record<string, string> : Partial<SecretTypes>;
