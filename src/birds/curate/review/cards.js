// Elements. Names and sources come from the web, so they only ever become text nodes.

const MOST_CHOICES = 12;
const drawn = new Map(); // The last page's pictures by file. New elements would flicker.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function pictureOf(file, size) {
  const make = () => element("img", { loading: "lazy", alt: "", src: `${size}/${file.hash}.jpg` });
  if (size !== "small") return make();
  if (!drawn.has(file)) drawn.set(file, make());
  return drawn.get(file);
}

export function forgetPicturesBut(files) {
  for (const file of drawn.keys()) if (!files.includes(file)) drawn.delete(file);
}

export function card(collection, file, size = "small") {
  const photo = collection.photoOf(file);
  const label = collection.labelOf(file);
  const line = (className, title, text) => element("div", { className, title }, text);
  const flags = photo.flags.map(({ issue, score, reason, suggestion }) => {
    const text = suggestion ? `looks like ${suggestion}` : collection.issues[issue];
    const shown = score < 1 ? `${text} (${Math.min(score, 0.99).toFixed(2)})` : text;
    return line("flag", reason, size === "small" ? shown : `${shown}: ${reason}`);
  });
  const about = `${file.width}×${file.height}  ${file.source}`;
  const caption = element("figcaption", {}, element("b", {}, label));
  if (label !== file.given) caption.append(` (was ${file.given})`);
  if (photo.files.length > 1 && photo.files[0].hash === file.hash) caption.append(` best of ${photo.files.length}`);
  caption.append(...flags, line("source", about, about));
  const made = element("figure", { className: "card", role: "option" }, pictureOf(file, size), caption);
  made.dataset.state = photo.state;
  if (photo.decided || photo.state === "left out") made.append(line("state", "", photo.state));
  return made;
}

// Neighbours that are copies of one photo share a frame.
export function framed(collection, files, cards) {
  const runs = [];
  files.forEach((file, at) => {
    if (at && collection.photoOf(file) === collection.photoOf(files[at - 1])) runs.at(-1).push(cards[at]);
    else runs.push([cards[at]]);
  });
  return runs.map((run) => (run.length > 1 ? element("div", { className: "copies" }, ...run) : run[0]));
}

// Calls `chosen` with the class that the user picks or makes, if any.
export function chooseClass(classes, chosen) {
  const [dialog, query, list] = ["chooser", "query", "choices"].map((id) => document.getElementById(id));
  let choices, current;
  const pick = (name) => {
    dialog.close();
    if (name) chosen(name);
  };
  const draw = () => {
    const buttons = choices.map((name) =>
      element("button", { onclick: () => pick(name) }, classes.includes(name) ? name : `New class: ${name}`),
    );
    buttons[current]?.setAttribute("aria-current", "true");
    list.replaceChildren(...buttons);
  };
  query.oninput = () => {
    const typed = query.value.trim();
    const place = (name) => name.toLowerCase().indexOf(typed.toLowerCase());
    const matches = classes.filter((name) => place(name) >= 0).sort((a, b) => place(a) - place(b));
    const known = matches.some((name) => name.length === typed.length);
    choices = [...matches.slice(0, MOST_CHOICES), ...(typed && !known ? [typed] : [])];
    current = 0;
    draw();
  };
  query.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    if (!step) return pick(choices[current]);
    current = (current + step + choices.length) % choices.length;
    draw();
  };
  query.value = "";
  query.oninput();
  dialog.showModal();
}
