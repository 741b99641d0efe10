// The server holds the work and writes the HTML. This sends it what the user does, and puts the
// regions that come back in their places.
"use strict";

const byId = (id) => document.getElementById(id);
const LOST = "unbend is not answering. Start it again with: unbend app";

// A region keeps its open folds, and the keyboard's place.
function fill(regions) {
  const focused = document.activeElement?.id;
  for (const [id, html] of Object.entries(regions)) {
    const open = [...byId(id).querySelectorAll("details[id][open]")].map((fold) => fold.id);
    byId(id).innerHTML = html.trim();
    open.forEach((fold) => byId(fold)?.setAttribute("open", ""));
  }
  if (focused && document.activeElement !== byId(focused)) {
    byId(focused)?.focus({ preventScroll: true });
  }
}

function warn(near, text) {
  const warning = Object.assign(document.createElement("p"), { className: "warning" });
  warning.textContent = text;
  near.querySelector("[role=alert], [role=status]").replaceChildren(warning);
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(LOST)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Requests go one at a time, so that the server sees changes in the order they were made.
let queue = Promise.resolve();

function inTurn(section, work, busy = true) {
  if (busy) section.setAttribute("aria-busy", "true");
  queue = queue
    .then(work)
    .catch((error) => warn(section, error.message))
    .finally(() => section.removeAttribute("aria-busy"));
}

// What this tab shows. The server refuses the request if another tab has replaced that.
const stamp = (element) => (element?.dataset.stamp ? `stamp=${element.dataset.stamp}` : "");

async function post(action, body) {
  fill(await (await request(action, { method: "POST", body })).json());
  if (action.startsWith("fit?")) byId("cancel")?.focus();
  watch();
}

function send(action, form, button, busy) {
  const body = new URLSearchParams(new FormData(form, button));
  inTurn(form.closest("section"), () => post(`${action}?${stamp(form)}`, body), busy);
}

let watching = false;

async function watch() {
  if (!byId("cancel")) return awaitCharts();
  if (watching) return;
  watching = true;
  try {
    let response;
    while ((response = await request("status")).status === 202) {
      const { label, share } = await response.json();
      const bar = byId("progress").querySelector("progress");
      if (!bar) continue;
      byId("doing").textContent = label || "Fitting";
      share ? (bar.value = share) : bar.removeAttribute("value");
    }
    const waiting = document.activeElement === byId("cancel") || document.activeElement === document.body;
    fill(await response.json());
    const done = !byId("fit_message").innerHTML && !byId("progress").innerHTML;
    if (waiting) byId(done ? "title-verdict" : "fit")?.focus({ preventScroll: done });
    if (waiting && done) byId("step-verdict").scrollIntoView();
  } catch (error) {
    return warn(byId("step-fit"), error.message);
  } finally {
    watching = false;
  }
  watch();
}

let awaitingCharts = false;

async function awaitCharts() {
  if (awaitingCharts) return;
  awaitingCharts = true;
  try {
    while (byId("drawing")) fill(await (await request("charts")).json());
  } catch (error) {
    warn(byId("step-fit"), error.message);
  } finally {
    awaitingCharts = false;
  }
}

// While one row is on its way, only the latest change waits.
let rowWaiting = false;

function tryRow(form) {
  if (rowWaiting) return;
  rowWaiting = true;
  const work = () => {
    rowWaiting = false;
    const latest = byId("inputs").querySelector("form") ?? form;
    return post(`${form.dataset.onInput}?${stamp(latest)}`, new URLSearchParams(new FormData(latest)));
  };
  inTurn(byId("step-try"), work, false);
}

function upload(input, file) {
  const section = input.closest("section");
  if (file.size > Number(document.body.dataset.mostBytes)) {
    return warn(section, document.body.dataset.tooLarge);
  }
  const model = input.id === "rows-file" ? stamp(byId("command")) : "";
  const query = `name=${encodeURIComponent(file.name)}&${model}`;
  inTurn(section, () => post(`${input.dataset.action}?${query}`, file));
}

async function download(name) {
  const response = await request(`files/${name}?${stamp(byId("command"))}`);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  byId("use_message").replaceChildren();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const replaces = event.target.dataset.action === "example" && byId("command");
  if (replaces && !confirm("Open the example, and discard your model?")) return;
  send(event.target.dataset.action, event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    if (target.files.length) upload(target, target.files[0]);
    target.value = ""; // So that the same file can be chosen again.
  } else if (target.form?.dataset.onChange === "kind") {
    send("kind", target.form);
  }
});

document.addEventListener("input", ({ target }) => {
  // The column and the formula stand for each other, so the later one wins.
  if (target.id === "target") byId("formula").value = "";
  if (target.id === "formula") byId("target").value = "";
  if (target.form?.dataset.onChange === "choose") send("choose", target.form, null, false);
  if (!target.form?.dataset.onInput) return;
  const slider = target.form.querySelector(`[data-for="${target.id}"]`);
  if (slider) slider.value = target.value;
  if (target.dataset.for) {
    const digits = Math.max(0, 2 - Math.floor(Math.log10(target.max - target.min)));
    const value = Number(Number(target.value).toFixed(Math.min(digits, 100)));
    byId(target.dataset.for).value = Math.min(Math.max(value, target.min), target.max);
  }
  tryRow(target.form);
});

document.addEventListener("toggle", ({ target }) => {
  const action = target.dataset?.onOpen;
  if (action && target.open) inTurn(target.closest("section"), () => post(action, ""));
}, true); // This event does not bubble.

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.file) inTurn(byId("step-use"), () => download(target.dataset.file));
  if (target.id === "copy") {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copied").textContent = "Copied.";
  }
});

// A file that is dropped on the last step is to be predicted. One that misses both steps would
// replace the model by accident, so once there is a model it goes nowhere.
function receiver({ target }) {
  if (target.closest?.("#step-use")) return byId("rows-file");
  return target.closest?.("#step-read") || !byId("command") ? byId("table-file") : null;
}

const unmark = () => document.querySelector(".drop.over")?.classList.remove("over");

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  unmark();
  receiver(event)?.closest(".drop").classList.add("over");
});
document.addEventListener("dragleave", unmark);
document.addEventListener("drop", (event) => {
  event.preventDefault();
  unmark();
  const [file] = event.dataTransfer.files;
  if (file && receiver(event)) upload(receiver(event), file);
});

watch();
