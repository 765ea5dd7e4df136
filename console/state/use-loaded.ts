import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../protocol/errors.js";
import { get } from "./api.js";

/** Reads an address, and again whenever `revision` changes. The old value stays on the page meanwhile. */
export function useLoaded<T>(target: string, revision?: unknown): { value?: T; failure?: string } {
  const [loaded, setLoaded] = useState<{ value?: T; failure?: string }>({});
  useEffect(() => {
    let isWanted = true;
    get<T>(target).then(
      (value) => isWanted && setLoaded({ value }),
      (error) => isWanted && setLoaded({ failure: messageOf(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [target, revision]);
  return loaded;
}
