import { effect, signal } from "@preact/signals";

const THEME_KEY = "everloop.theme";

/** `null` follows the system. */
const chosen = signal(localStorage.getItem(THEME_KEY));

effect(() => {
  document.documentElement.style.colorScheme = chosen.value ?? "";
});

export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (chosen.value ?? system) === "dark" ? "light" : "dark";
  chosen.value = next === system ? null : next;
  if (chosen.value) localStorage.setItem(THEME_KEY, next);
  else localStorage.removeItem(THEME_KEY);
}
