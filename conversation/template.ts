import { Environment } from "@huggingface/jinja";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { JinjaInterpreter, optionalPartsIn } from "./jinja/interpreter.js";
import { parseTemplate } from "./jinja/syntax.js";
import { toTemplateData } from "./jinja/template-data.js";

const LONGEST_RANGE = 100_000;

function range(...bounds: number[]): number[] {
  const [start = 0, stop = 0, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= LONGEST_RANGE)) throw new Error(`range() is limited to ${LONGEST_RANGE} items`);
  return Array.from({ length }, (_, index) => start + index * step);
}

const GLOBALS = { true: true, false: false, none: null, True: true, False: false, None: null, range };

export type Render = (params: Record<string, unknown>) => string;

/**
 * Compiles Jinja source. Values are only ever printed, never compiled. `what` names the template in errors.
 * @throws EverloopError `INVALID_TEMPLATE`, here for bad syntax and from the result for a missing variable.
 */
export function compileTemplate(source: string, what: string): Render {
  const explained = <T>(work: () => T): T => {
    try {
      return work();
    } catch (cause) {
      throw new EverloopError("INVALID_TEMPLATE", `${what} cannot be rendered. ${messageOf(cause)}.`, { cause });
    }
  };
  const parsed = explained(() => parseTemplate(source));
  const optionalParts = optionalPartsIn(parsed);
  return (params) =>
    explained(() => {
      const environment = new Environment();
      for (const [name, value] of Object.entries({ ...GLOBALS, ...params })) {
        // The library's own `namespace` gives way to a parameter.
        environment.variables.delete(name);
        environment.set(name, toTemplateData(value));
      }
      return String(new JinjaInterpreter(environment, optionalParts).run(parsed).value);
    });
}
