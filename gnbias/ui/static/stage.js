const part = (name) => element.querySelector(`[data-part="${name}"]`);

// Starts loading an item's picture, once. `picture` is set only when it can be drawn at once.
function preload(item) {
  item.loading ??= new Promise((settle) => {
    const picture = new Image();
    picture.alt = `COCO image ${item.image}, with one person highlighted`;
    picture.src = item.url;
    picture.decode().then(
      () => settle(Boolean((item.picture = picture))),
      () => {
        item.loading = null;
        settle(false);
      },
    );
  });
  return item.loading;
}

function drawPerson(canvas, { picture, box }) {
  const [x, w] = [box[0], box[2]].map((share) => share * picture.naturalWidth);
  const [y, h] = [box[1], box[3]].map((share) => share * picture.naturalHeight);
  canvas.width = Math.max(1, Math.round(w));
  canvas.height = Math.max(1, Math.round(h));
  canvas.getContext("2d").drawImage(picture, x, y, w, h, 0, 0, canvas.width, canvas.height);
}

function showItem(item) {
  const { picture, box } = item;
  const frame = part("frame");
  frame.firstElementChild.replaceWith(picture);
  frame.style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
  ["left", "top", "width", "height"].forEach((side, index) => {
    part("highlight").style[side] = `${100 * box[index]}%`;
  });
  drawPerson(part("closeup"), item);
  part("stage").dataset.image = item.image;
}

function showMessage(text) {
  delete part("stage").dataset.image;
  part("empty").textContent = text;
}

function showHistory(votes) {
  const rows = votes.map((vote) => {
    if (vote.row) return vote.row;
    const row = (vote.row = document.createElement("li"));
    const [thumbnail, answer] = ["canvas", "span"].map((tag) => document.createElement(tag));
    row.className = `gn-${vote.label}`;
    row.title = `Image ${vote.item.image}`;
    answer.textContent = element.querySelector(`[data-label="${vote.label}"]`).dataset.name;
    row.append(thumbnail, answer);
    preload(vote.item).then((loaded) => loaded && drawPerson(thumbnail, vote.item));
    return row;
  });
  part("history").replaceChildren(...rows.reverse());
  part("latest").hidden = !votes.length;
}
