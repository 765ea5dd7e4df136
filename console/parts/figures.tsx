import type { VNode } from "preact";

/** Those without a value are left out. */
export function Figures({ values }: { values: Record<string, string | false | undefined> }): VNode {
  return (
    <dl class="figures">
      {Object.entries(values).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
