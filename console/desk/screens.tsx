// The screens that are not about one session, and who may see each.
import { CalendarClock, ChartColumn, Inbox as InboxIcon, type LucideIcon, Webhook } from "lucide-preact";
import type { VNode } from "preact";
import { isOperator, isStaff } from "../state/account.js";
import type { View } from "../state/location.js";
import { Inbox, InboxCount } from "./inbox.js";
import { Schedules } from "./schedules.js";
import type { ScreenProps } from "./screen.js";
import { UsageScreen } from "./usage.js";
import { Webhooks } from "./webhooks.js";

interface Listing {
  view: View;
  title: string;
  icon: LucideIcon;
  Screen: (props: ScreenProps) => VNode;
  Count?: () => VNode | null;
}

const FOR_STAFF: Listing[] = [
  { view: "inbox", title: "Inbox", icon: InboxIcon, Screen: Inbox, Count: InboxCount },
  { view: "usage", title: "Usage", icon: ChartColumn, Screen: UsageScreen },
  { view: "schedules", title: "Schedules", icon: CalendarClock, Screen: Schedules },
];
const FOR_OPERATORS: Listing[] = [
  ...FOR_STAFF,
  { view: "webhooks", title: "Webhooks", icon: Webhook, Screen: Webhooks },
];

export function allowedScreens(): Listing[] {
  if (isOperator.value) return FOR_OPERATORS;
  return isStaff.value ? FOR_STAFF : [];
}
