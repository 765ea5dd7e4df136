// An entry is also found by when it was said. These terms start with "@", which no word does.
import { fold } from "./terms.js";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const MONTH = `(?<month>${MONTHS.map((name) => `${name}|${name.slice(0, 3)}`).join("|")}|sept)\\b\\.?`;
const ORDINAL = "(?:st|nd|rd|th)?\\b";
const YEAR = "(?<year>(?:19|20)\\d\\d)";
const WRITTEN = new RegExp(
  `\\b(?<lead>(?:in|of|during|since|last|early|late|mid) )?(?:(?<dayFirst>\\d\\d?)${ORDINAL} (?:of )?)?${MONTH}(?: (?<day>\\d\\d?)${ORDINAL})?(?:,? ?${YEAR}\\b)?`,
  "g",
);
const NUMERIC = new RegExp(`\\b${YEAR}(?:[-/年](?<month>\\d\\d?)(?:[-/月](?<day>\\d\\d?))?)?(?!\\d)`, "g");
// Also a verb or a name, unless something around it says that it is a month.
const AMBIGUOUS = /^(?:[a-z]{3}|march)$/;

function termsFor(year: number | undefined, month: number | undefined, day: number | undefined): string[] {
  if (!month) return [`@${year}`];
  return [year ? `@${year}-${month}` : `@-${month}`, ...(day ? [`@-${month}-${day}`] : [])];
}

/** By the date in UTC. */
export function dateTermsOf(at: Date): string[] {
  const [year, month, day] = [at.getUTCFullYear(), at.getUTCMonth() + 1, at.getUTCDate()];
  return [`@${year}`, `@-${month}`, ...termsFor(year, month, day)];
}

/** The terms of the dates that a query names, such as "8 May 2023", "in June" or "2023-05-08". */
export function dateTermsIn(query: string): string[] {
  const terms: string[] = [];
  const rest = fold(query).replace(WRITTEN, (match, ...parts) => {
    const { lead, dayFirst, day = dayFirst, month = "", year }: Record<string, string | undefined> = parts.at(-1);
    if (AMBIGUOUS.test(month) && !(lead ?? day ?? year)) return match;
    terms.push(...termsFor(Number(year), MONTHS.findIndex((name) => name.startsWith(month)) + 1, Number(day)));
    return " ";
  });
  for (const { groups = {} } of rest.matchAll(NUMERIC)) {
    terms.push(...termsFor(Number(groups.year), Number(groups.month), Number(groups.day)));
  }
  return terms;
}
