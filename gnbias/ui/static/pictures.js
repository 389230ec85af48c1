// A browser opens six connections to a server. Slow pictures must leave some to the votes.
const PICTURES_AT_ONCE = 4;
const waitingPictures = [];
let picturesUnderWay = 0;

async function fetchPicture(image) {
  if (picturesUnderWay < PICTURES_AT_ONCE) picturesUnderWay++;
  else await new Promise((start) => waitingPictures.push(start));
  try {
    const blob = await request(`pictures/${image}`, { signal: AbortSignal.timeout(60_000) }, "blob");
    return await createImageBitmap(blob).catch(() => Promise.reject(new Refusal(400, "its file is not a picture")));
  } finally {
    const next = waitingPictures.shift();
    if (next) next();
    else picturesUnderWay--;
  }
}

// Starts loading an item's picture, once. `picture` is set only when it can be drawn at once.
function preload(item) {
  item.loading ??= fetchPicture(item.image).then(
    (picture) => Boolean(Object.assign(item, { picture, failure: null })),
    (failure) => !Object.assign(item, { failure, loading: null }),
  );
  return item.loading;
}

function unload(item) {
  item.picture?.close();
  item.picture = item.loading = null;
}
