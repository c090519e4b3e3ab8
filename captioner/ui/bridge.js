// Carries corrections to routes.py as they are typed, and keeps them in their boxes whatever a rerun draws.
// Typing starts no rerun, so it can't race one.

const RETRY_MS = 2000;
const HEARTBEAT_MS = 60_000;

let page; // what bridge.py last said
let tell; // starts a rerun, for the reason given

export default function afterRerun({ data, setTriggerValue }) {
  const isFirst = !page;
  page = data;
  tell = (reason) => setTriggerValue(reason, Date.now());
  if (isFirst) start();
  isBehind = unsent.size > 0 || data.asOf < lastEditedAt;
  noteAlbum();
  send();
}

function start() {
  document.addEventListener("input", ({ target }) => isBox(target) && noteTyping(target));
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusin", ({ target }) => isBox(target) && enter(target));
  // A moment later, by when a box that a rerun took away has been put back.
  document.addEventListener("focusout", ({ target }) => isBox(target) && setTimeout(leave, 0, target));
  // On a phone, a tap on a button doesn't take the focus.
  document.addEventListener("click", ({ target }) => target.closest(".tile") || current?.box.blur(), true);
  document.addEventListener("visibilitychange", heartbeat);
  addEventListener("online", heartbeat);
  addEventListener("beforeunload", (event) => (unsent.size || failures.size) && event.preventDefault());
  setInterval(heartbeat, HEARTBEAT_MS);
  new MutationObserver(adoptTiles).observe(document.body, { childList: true, subtree: true });
  if (isBox(document.activeElement)) enter(document.activeElement);
  for (const box of boxes()) if (box.value !== box.defaultValue) noteTyping(box); // before this script had loaded
  adoptTiles();
}

// Boxes

const boxes = () => [...document.querySelectorAll(".tiles textarea")];
const isBox = (element) => element?.matches?.(".tile textarea");
const idOf = (box) => box.closest(".tile").dataset.photo;
const boxOf = (id) => boxes().find((box) => idOf(box) === id);

let grid; // the tiles as last drawn
let current; // {box, isTypedIn}: where the visitor is
let isTurning = false;

function enter(box) {
  if (current?.box !== box) current = { box, isTypedIn: false };
}

function leave(box) {
  if (document.activeElement === box) return;
  if (current?.box === box) current = undefined;
  if (!box.value.trim() && !unsent.has(idOf(box))) box.value = storedText(box);
}

function onKey(event) {
  const box = event.target;
  if (!isBox(box) || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (grid.dataset.enterAccepts) queue(box);
  const next = boxes()[boxes().indexOf(box) + 1];
  if (next) return focusAtEnd(next);
  box.blur();
  isTurning = Boolean(grid.dataset.more);
  if (isTurning) tell("turn");
}

function focusAtEnd(box) {
  box.focus({ preventScroll: true });
  box.setSelectionRange(box.value.length, box.value.length);
  box.closest(".tile").scrollIntoView({ block: "nearest" });
}

// A rerun replaces all the tiles, with what the server knew when it drew them.
function adoptTiles() {
  const drawn = document.querySelector(".tiles");
  if (!drawn || drawn === grid) return;
  grid = drawn;
  for (const box of boxes()) {
    const id = idOf(box);
    if (stored.get(id)?.editedAt <= Number(grid.dataset.asOf)) stored.delete(id);
    box.value = unsent.get(id)?.text ?? storedText(box);
  }
  if (current) resume(current);
  else if (isTurning && boxes().length) focusAtEnd(boxes()[0]);
  isTurning = false;
}

function resume({ box, isTypedIn }) {
  const successor = boxOf(idOf(box));
  if (!isTypedIn) return successor?.focus({ preventScroll: true });
  if (successor) successor.closest(".tile").replaceWith(box.closest(".tile"));
  else grid.prepend(box.closest(".tile")); // new photos have pushed it off the page
  box.focus();
}

// Corrections, each by its photo's id

const unsent = new Map(JSON.parse(sessionStorage.unsent ?? "[]")); // {name, text, replaces}; it outlasts a reload
const stored = new Map(); // the server's answers, until a drawing is as new
const failures = new Map(); // {name, text, reason}
let lastEditedAt = 0;
let isSending = false;
let isBehind = false; // whether the last rerun missed a correction

const storedText = (box) => stored.get(idOf(box))?.text ?? box.defaultValue;

function noteTyping(box) {
  if (current?.box === box) current.isTypedIn = true;
  queue(box);
}

function queue(box) {
  const replaces = unsent.get(idOf(box))?.replaces ?? [storedText(box)];
  unsent.set(idOf(box), { name: box.closest(".tile").dataset.name, text: box.value, replaces });
  sessionStorage.unsent = JSON.stringify([...unsent]);
  send();
}

// One request at a time, so that an earlier text can't overtake a later one.
async function send() {
  if (isSending) return;
  isSending = true;
  while (unsent.size) {
    const [[id, correction]] = unsent;
    const isAnswered = await put(id, correction).then(() => true, () => false);
    showAlerts(!isAnswered);
    if (!isAnswered) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    else if (unsent.get(id) === correction) unsent.delete(id);
    sessionStorage.unsent = JSON.stringify([...unsent]);
  }
  isSending = false;
  startDownloads();
  if (isBehind && !current) tell("redraw");
  isBehind = false;
}

async function put(id, { name, text, replaces }) {
  const body = JSON.stringify({ text, replaces });
  if (!replaces.includes(text)) replaces.push(text); // it may arrive though the answer doesn't
  const response = await fetch(`${page.address}captions/${id}`, { method: "PUT", body });
  if (response.status > 500) throw new Error("a proxy can't reach the app");
  if (!response.ok) {
    failures.set(id, { name, text, reason: await response.text() });
    if (response.status === 410) tell("redraw");
    return;
  }
  const answer = await response.json();
  replaces.splice(0, Infinity, answer.text);
  failures.delete(id);
  stored.set(id, answer);
  lastEditedAt = answer.editedAt;
  if (page.album) localStorage.album = page.album.id;
  showStored(boxOf(id), text, answer);
}

function showStored(box, sent, answer) {
  document.querySelector(".summary")?.replaceChildren(answer.summary);
  if (!box) return;
  box.defaultValue = answer.text;
  box.closest(".tile").querySelector(".tile-foot").outerHTML = answer.foot;
  if (box !== current?.box && box.value === sent) box.value = answer.text;
}

function showAlerts(isOffline) {
  const lines = [...failures.values()].map(({ name, text, reason }) => `Not saved for ${name}: ${reason}. You wrote: ${text}`);
  if (isOffline) lines.push("Not saved yet: the app can't be reached. Keep this page open, and it will be.");
  const alert = document.querySelector(".unsaved");
  alert.querySelector("div").replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
  alert.querySelector("button").onclick = () => {
    failures.clear();
    showAlerts(false);
  };
  alert.hidden = !lines.length;
}

// The album

const usedTickets = new Set();

function startDownloads() {
  for (const [name, ticket] of Object.entries(page.downloads)) {
    if (usedTickets.has(ticket)) continue;
    usedTickets.add(ticket);
    Object.assign(document.createElement("a"), { href: `${page.address}downloads/${name}`, download: name }).click();
  }
}

// Only the browser can know that there was work: the server may have been restarted since.
function noteAlbum() {
  if (!page.album) return;
  const notice = document.querySelector(".gone");
  if (localStorage.album && localStorage.album !== page.album.id) notice.hidden = false;
  else if (page.album.hasWork) notice.hidden = true;
  localStorage.album = page.album.hasWork ? page.album.id : "";
}

// An open page keeps its album, and finds out if it has gone.
async function heartbeat() {
  const response = await fetch(`${page.address}alive`).catch(() => undefined);
  if (response?.status === 410) tell("redraw");
}
