import { cookies } from "next/headers";
import { redirect } from "next/navigation";

/** Opens a new chat. */
export async function GET() {
  const jar = await cookies();
  if (!jar.has("visitor")) jar.set("visitor", crypto.randomUUID(), { httpOnly: true, sameSite: "lax" });
  redirect(`/chat/${crypto.randomUUID()}`);
}
