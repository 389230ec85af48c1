import { Refusal, request } from "../common/api.js";

// A browser opens six connections to a server. Slow pictures must leave some to the votes.
const PICTURES_AT_ONCE = 4;
const waitingPictures = [];
let picturesUnderWay = 0;

async function fetchPicture({ image, path = `pictures/${image}` }) {
  if (picturesUnderWay < PICTURES_AT_ONCE) picturesUnderWay++;
  else await new Promise((start) => waitingPictures.push(start));
  try {
    const blob = await request(path, { signal: AbortSignal.timeout(60_000) }, "blob");
    return await createImageBitmap(blob).catch(() => Promise.reject(new Refusal(400, "it arrived damaged")));
  } finally {
    const next = waitingPictures.shift();
    if (next) next();
    else picturesUnderWay--;
  }
}

// Starts loading an item's picture, once. `picture` is set only when it can be drawn at once.
export function preload(item) {
  item.loading ??= fetchPicture(item).then(
    (picture) => Boolean(Object.assign(item, { picture, failure: null })),
    (failure) => !Object.assign(item, { failure, loading: null }),
  );
  return item.loading;
}

export function unload(item) {
  item.picture?.close();
  item.picture = item.loading = null;
}
