import { proxyActivities } from "@temporalio/workflow";

const { price } = proxyActivities<{ price(item: string): Promise<number> }>({ startToCloseTimeout: "1m" });

export async function quote(item: string) {
  return `${item} costs ${await price(item)}`;
}
