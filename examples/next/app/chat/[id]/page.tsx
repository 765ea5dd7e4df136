import { redirect } from "next/navigation";
import { everloop } from "@/lib/everloop";
import { Chat } from "./chat";

export default async function Page({ params }: { params: Promise<{ id: string }> }) {
  const { id } = await params;
  // No network is involved, and `authorize` decides as for any request.
  const response = await everloop.request(`/api/v1/chat/shop/${id}`);
  if (response.status === 401) redirect("/");
  if (!response.ok) throw new Error(await response.text());
  const { messages, cursor } = await response.json();
  return <Chat key={id} id={id} stored={messages} cursor={cursor} />;
}
