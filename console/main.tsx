import { render } from "preact";
import { App } from "./app.js";
import { watchAccount } from "./state/account.js";
import { guardAim } from "./state/aim.js";
import { loadKept } from "./state/kept.js";
import { readLocation } from "./state/location.js";

addEventListener("hashchange", readLocation);
await Promise.all([readLocation(), loadKept()]);
watchAccount();
guardAim();
render(<App />, document.body);
