// The collection, and the lists of cards that it can be seen as. A card is one file of a photo.

const DECIDED = ["kept", "relabelled", "rejected"];

export class Collection {
  photos = new Set();
  #byHash = new Map();

  // Take in the server's answer: everything at first, later the photos that a step touched.
  update({ photos, ...names }) {
    Object.assign(this, names);
    const fresh = photos.map(unpack);
    for (const photo of fresh) {
      for (const { hash } of photo.files) {
        const old = this.#byHash.get(hash);
        if (old !== photo) this.photos.delete(old);
        this.#byHash.set(hash, photo);
      }
      this.photos.add(photo);
    }
    return fresh;
  }

  photoOf(file) {
    return this.#byHash.get(file.hash);
  }

  // An undecided photo whose copies disagree has no one label, so each file shows its own.
  labelOf(file) {
    const photo = this.photoOf(file);
    return photo.decided && photo.state !== "rejected" ? photo.label : file.given;
  }

  // In the order of the side bar. Each lists its photos, and counts those that still belong.
  views() {
    const view = (id, title, section) => [id, { id, title, section, photos: [] }];
    const views = new Map([
      view("open", "To review", ""),
      view("copies", "Copies", ""),
      view("left out", "Left out", ""),
      view("decided", "Decided", ""),
      ...Object.entries(this.issues).map(([id, title]) => view(`flag/${id}`, title, "Flags")),
      ...this.classes.map((name) => view(`class/${name}`, name, "Classes")),
    ]);
    for (const photo of this.photos) {
      for (const id of viewsOf(photo)) views.get(id)?.photos.push(photo);
    }
    return views;
  }
}

// The flagged first, then the least like their class, and last those that are decided.
export function cardsOf(view) {
  const rank = (photo) => (photo.decided ? -1 : (photo.flags[0]?.score ?? 0));
  const photos = view.photos.toSorted((a, b) => rank(b) - rank(a) || a.likeness - b.likeness);
  return photos.flatMap((photo) => {
    if (view.id === "copies") return photo.files;
    const ofEachLabel = new Map(photo.files.toReversed().map((file) => [file.given, file]));
    return photo.decided ? [photo.files[0]] : photo.files.filter((f) => ofEachLabel.get(f.given) === f);
  });
}

function viewsOf(photo) {
  const ids = [];
  if (photo.waits) ids.push("open");
  if (photo.files.length > 1) ids.push("copies");
  if (photo.state === "left out" || photo.state === "rejected") ids.push("left out");
  if (photo.decided) ids.push("decided");
  else ids.push(...photo.flags.map((flag) => `flag/${flag.issue}`));
  if (photo.state !== "rejected") ids.push(`class/${photo.label}`);
  return ids;
}

function unpack({ state, waits, label, likeness, files, flags }) {
  return {
    state,
    waits,
    label,
    likeness,
    decided: DECIDED.includes(state),
    files: files.map(([hash, given, source, width, height]) => ({ hash, given, source, width, height })),
    flags: flags.map(([issue, score, reason, suggestion]) => ({ issue, score, reason, suggestion })),
  };
}
