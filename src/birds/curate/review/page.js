// The cursor, the selection and the steps. Only one page of cards is ever in the document.

import { card, chooseClass, element, forgetPicturesBut, framed } from "./cards.js";
import { cardsOf, Collection } from "./views.js";

const PAGE = 120;
const $ = (id) => document.getElementById(id);
const collection = new Collection();
const selected = new Set(); // Places in `files`.
let view, files, cards; // `files` stays as it is until another view is opened, so nothing jumps.
let cursor = 0;
let anchor = 0;
let saving = Promise.resolve();

const pageStart = () => cursor - (cursor % PAGE);
const number = (count) => count.toLocaleString("en");

function say(text, failed = false) {
  $("message").textContent = text;
  $("message").classList.toggle("failed", failed);
}

async function ask(name, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(name, options).catch(() => {
    throw new Error("'birds review' is no longer running.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

function openView(id) {
  view = collection.views().get(id);
  files = cardsOf(view);
  cursor = anchor = 0;
  selected.clear();
  drawViews();
  drawPage();
  $("grid").scrollTop = 0;
}

function shownViews() {
  const all = [...collection.views().values()];
  return all.filter(({ id, section, photos }) => photos.length || !section || id === view.id);
}

function drawViews() {
  const items = shownViews().flatMap(({ id, title, section, photos }, at, all) => {
    const parts = [title, number(photos.length)].map((text) => element("span", {}, text));
    const button = element("button", { value: id, onclick: () => openView(id) }, ...parts);
    if (id === view.id) button.setAttribute("aria-current", "true");
    return section && section !== all[at - 1].section ? [element("h3", {}, section), button] : [button];
  });
  $("views").replaceChildren(...items);
}

function drawPage() {
  const start = pageStart();
  const shown = files.slice(start, start + PAGE);
  forgetPicturesBut(shown);
  cards = shown.map((file, at) =>
    Object.assign(card(collection, file), {
      onclick: (event) => click(start + at, event),
      ondblclick: zoom,
    }),
  );
  const empty = element("p", {}, "Nothing here. Choose another view on the left.");
  $("grid").replaceChildren(...(shown.length ? framed(collection, shown, cards) : [empty]));
  $("title").textContent = view.title;
  const range = `${number(start + 1)} to ${number(start + shown.length)} of ${number(files.length)}`;
  $("range").textContent = shown.length ? range : "";
  $("previous").disabled = !start;
  $("next").disabled = start + PAGE >= files.length;
  drawCursor();
}

function drawCursor() {
  cards.forEach((one, at) => {
    one.classList.toggle("cursor", pageStart() + at === cursor);
    one.ariaSelected = selected.has(pageStart() + at);
  });
  if ($("zoom").open) $("zoom").replaceChildren(card(collection, files[cursor], "large"));
}

function moveTo(place, extend = false) {
  const start = pageStart();
  cursor = Math.max(0, Math.min(place, files.length - 1));
  if (extend) select(Math.min(anchor, cursor), Math.max(anchor, cursor) + 1);
  else anchor = cursor;
  if (start === pageStart()) drawCursor();
  else drawPage();
  cards[cursor % PAGE]?.scrollIntoView({ block: "nearest" });
}

// The nearest card in the next row up or down, else the edge of the next page.
function placeInRow(direction) {
  const boxes = cards.map((one) => one.getBoundingClientRect());
  const here = boxes[cursor % PAGE];
  const beyond = (box) => (box.top - here.top) * direction > here.width / 2;
  const distance = (box) => 10 * Math.abs(box.top - here.top) + Math.abs(box.left - here.left);
  const [nearest] = boxes.filter(beyond).sort((a, b) => distance(a) - distance(b));
  return pageStart() + (nearest ? boxes.indexOf(nearest) : direction > 0 ? PAGE : -1);
}

function select(start, end) {
  selected.clear();
  for (let place = start; place < Math.min(end, files.length); place++) selected.add(place);
  selectionChanged();
}

function toggle(place) {
  if (place < files.length && !selected.delete(place)) selected.add(place);
  selectionChanged();
}

function selectionChanged() {
  say(selected.size ? `${number(selected.size)} selected` : "");
  drawCursor();
}

function selectAll() {
  const wholePage = cards.every((_, at) => selected.has(pageStart() + at));
  if (wholePage) return select(0, files.length);
  select(pageStart(), pageStart() + PAGE);
  if (files.length > PAGE) say(`This page is selected. Again selects all ${number(files.length)}.`);
}

function click(place, event) {
  if (event.ctrlKey || event.metaKey) toggle(place);
  else if (!event.shiftKey) select(0, 0);
  moveTo(place, event.shiftKey);
}

function zoom() {
  if ($("zoom").open) return $("zoom").close();
  if (files.length) $("zoom").showModal();
  drawCursor();
}

// Steps are sent one after another, so that the server saves them in the order of the keys.
function save(request, done) {
  say("Saving");
  saving = saving.then(async () => {
    try {
      const touched = collection.update(await ask("act", request));
      drawViews();
      drawPage();
      done(touched);
    } catch (error) {
      say(`Not saved. ${error.message}`, true);
    }
  });
}

const targets = () => (selected.size ? [...selected].map((place) => files[place]) : files.slice(cursor, cursor + 1));
const photoCount = (photos) => `${number(photos.length)} photo${photos.length === 1 ? "" : "s"}`;

// `labelFor` gives a file's new label, null to reject it, or undefined to pass it over.
function decide(verb, labelFor) {
  const chosen = targets().filter((file) => labelFor(file) !== undefined);
  if (!chosen.length) return say(files.length ? "There is no suggestion for this." : "", true);
  const labels = Object.fromEntries(chosen.map((file) => [file.hash, labelFor(file)]));
  if (chosen.some((file) => labels[file.hash] !== labelFor(file))) {
    return say("Copies of one photo cannot have different labels. Choose one.", true);
  }
  const last = [...selected].reduce((a, b) => Math.max(a, b), selected.size ? 0 : cursor);
  const photo = collection.photoOf(files[last]);
  const next = files.findIndex((file, place) => place > last && collection.photoOf(file) !== photo);
  selected.clear();
  moveTo(next < 0 ? last : next);
  save({ decide: labels }, (photos) => say(`${verb} ${photoCount(photos)}`));
}

function separate() {
  const hashes = targets().map((file) => file.hash);
  // Where a card stands for all the copies under one label, they go with it.
  if (view.id !== "copies") {
    for (const file of targets()) {
      const alike = collection.photoOf(file).files.filter((other) => other.given === file.given);
      hashes.push(...alike.map((other) => other.hash));
    }
  }
  select(0, 0);
  if (hashes.length) save({ separate: hashes }, () => say("Marked as not the same photo"));
}

function undo() {
  save({ undo: true }, (photos) => {
    const touched = new Set(photos);
    const place = files.findIndex((file) => touched.has(collection.photoOf(file)));
    if (place >= 0) moveTo(place);
    say(photos.length ? `Undone for ${photoCount(photos)}` : "Nothing to undo");
  });
}

function stepView(direction) {
  const views = shownViews();
  const at = views.findIndex(({ id }) => id === view.id);
  openView(views.at((at + direction) % views.length).id);
}

async function finish() {
  await saving;
  await ask("finish", {}).catch(() => {});
  document.onkeydown = null;
  document.body.replaceChildren(element("h1", {}, "Finished. You can close this page."));
}

const suggestion = (file) => collection.photoOf(file).flags.find((flag) => flag.suggestion)?.suggestion;
const BUTTONS = {
  keep: () => decide("Kept", (file) => collection.labelOf(file)),
  reject: () => decide("Rejected", () => null),
  suggested: () => decide("Relabelled", suggestion),
  relabel: () => chooseClass(collection.classes, (name) => decide("Relabelled", () => name)),
  previous: () => moveTo(pageStart() - PAGE),
  next: () => moveTo(pageStart() + PAGE),
  all: selectAll,
  separate,
  undo,
  finish,
};
const KEYS = {
  k: BUTTONS.keep,
  x: BUTTONS.reject,
  delete: BUTTONS.reject,
  s: BUTTONS.suggested,
  l: BUTTONS.relabel,
  n: separate,
  u: undo,
  a: selectAll,
  enter: zoom,
  pageup: BUTTONS.previous,
  pagedown: BUTTONS.next,
  arrowleft: (event) => moveTo(cursor - 1, event.shiftKey),
  arrowright: (event) => moveTo(cursor + 1, event.shiftKey),
  arrowup: (event) => moveTo(placeInRow(-1), event.shiftKey),
  arrowdown: (event) => moveTo(placeInRow(1), event.shiftKey),
  escape: () => ($("zoom").open ? zoom() : select(0, 0)),
  " ": () => toggle(cursor),
  "[": () => stepView(-1),
  "]": () => stepView(1),
};

function press(event) {
  const key = event.key.toLowerCase();
  // Some keyboards need AltGr or Option for the brackets.
  const modified = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(key);
  const action = modified ? { z: undo, a: selectAll }[key] : KEYS[key];
  const pressesButton = event.target.matches("button:focus-visible") && ["enter", " "].includes(key);
  if (!action || $("chooser").open || pressesButton) return;
  event.preventDefault();
  action(event);
}

try {
  collection.update(await ask("collection"));
  $("project").textContent = collection.project;
  $("unchecked").hidden = collection.labelsChecked;
  openView("open");
  for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
  document.onkeydown = press;
  // A click must not leave the focus on a button, where Space would press it again.
  document.onmousedown = (event) => event.target.closest("button") && event.preventDefault();
  $("zoom").onclick = zoom;
} catch (error) {
  say(error.message, true);
}
