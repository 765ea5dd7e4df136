import { sharedClient } from "everloop/client";
import { createApp } from "everloop/server";
import { cookies } from "next/headers";
import { shop } from "@/assistants";

export const everloop = createApp(sharedClient, {
  basePath: "/api",
  // Every browser is a user here. Put your own sign-in in its place.
  async authorize() {
    const userId = (await cookies()).get("visitor")?.value;
    return userId ? { userId, assistants: [shop.name] } : false;
  },
});
