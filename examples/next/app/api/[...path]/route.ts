import { everloop } from "@/lib/everloop";

const handle = (request: Request) => everloop.fetch(request);

export { handle as DELETE, handle as GET, handle as PATCH, handle as POST };
