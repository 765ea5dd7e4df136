import { useEffect, useState } from "preact/hooks";

const PAUSE_MS = 150;

/** What is being typed, as of the last pause, so that not every key makes a request. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
