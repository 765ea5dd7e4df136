import type { Delivery as Row, Subscription } from "../generated/sqlite/client.js";
import { Table } from "../store/table.js";

export interface DeliveryRecord extends Omit<Row, "stage"> {
  /** Only the first of a line is `new` or `tried`, and the rest are `behind`. A `failed` one has left its line. */
  stage: "behind" | "new" | "tried" | "failed";
}

export const deliveryTable = new Table<DeliveryRecord, Row>("everloop_deliveries");
export const subscriptionTable = new Table<Subscription>("everloop_subscriptions");
