"use strict";
// The page can be read without this. It adds copying, pins and blocks, and a box that grows with what is pasted.
document.documentElement.classList.add("can-copy");

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const escaped = (text) => made("p", { textContent: text }).innerHTML.replaceAll('"', "&quot;");
const recall = (name, otherwise) => JSON.parse(sessionStorage.getItem(name)) ?? otherwise;
const remember = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));

let fading;
function say(message) {
  one("#status").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => (one("#status").textContent = ""), 1500 + 60 * message.length);
}

// An editor that takes rich text gets the second form. Unlike navigator.clipboard, this works on plain HTTP too.
function copy(text, rich, note = "") {
  const fill = (event) => {
    event.preventDefault();
    event.clipboardData.setData("text/plain", text);
    if (rich) event.clipboardData.setData("text/html", rich);
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  say(isCopied ? `Copied. ${note}` : "The browser refused to copy.");
}

const counted = (count, singular, plural) => (count === 0 ? "" : `${count} ${count === 1 ? singular : plural}`);

function copyList(items, form, line = (item, form) => item[form]) {
  const html = `<ul>\n${items.map((item) => `  <li>${line(item, "html")}</li>\n`).join("")}</ul>\n`;
  const markdown = items.map((item) => `- ${line(item, "markdown")}\n`).join("");
  const unlinked = items.filter((item) => !item.isLinked).length;
  const note = counted(unlinked, "has no address, and is a title alone.", "have no address, and are titles alone.");
  copy(form === "html" ? html : markdown, form === "markdown" ? null : html, note);
}

// Ticked results. They last from page to page, until she clears them.
const chosen = () => recall("chosen", []);

function showChosen() {
  const ids = chosen().map((other) => other.id);
  for (const tick of all(".tick")) tick.checked = ids.includes(JSON.parse(tick.dataset.chosen).id);
  one("#chosen").hidden = !ids.length;
  one("#chosen-count").textContent = `${ids.length} chosen`;
}

function choose(tick) {
  const item = JSON.parse(tick.dataset.chosen);
  remember("chosen", [...chosen().filter((other) => other.id !== item.id), ...(tick.checked ? [item] : [])]);
  // The bar stays where it is on the screen, and is now one Tab from the tick.
  tick.after(one("#chosen"));
  showChosen();
}

// The service puts the links in, since it takes a parser to tell where running text is after she has edited it.
async function copyDraft() {
  const links = all("[data-accepted]:checked").map((tick) => JSON.parse(tick.dataset.accepted));
  const body = JSON.stringify({ text: one("#words").value, links });
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const answer = await fetch("linked-draft", request).catch(() => null);
  if (!answer?.ok) return say("The service did not answer, so nothing was copied.");
  const draft = await answer.json();
  const note = counted(draft.left_out, "link is left out, as its words have changed.", "links are left out, as their words have changed.");
  copy(draft.source, draft.rich_text, links.length ? note : "It has no new link, since none is ticked.");
}

// The key goes in a header, which no other site can make a browser send.
async function withKey(path, body) {
  const key = one("#write-key");
  const headers = { Authorization: `Bearer ${key.value.trim()}`, "Content-Type": "application/json" };
  const request = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) };
  const answer = key.value && (await fetch(path, request).catch(() => null));
  if (answer && answer.ok) {
    remember("key", key.value);
    return answer.json();
  }
  const isTheKey = answer === "" || answer?.status === 401;
  say(isTheKey ? (key.value ? "That is not the write key." : "Give the write key first.") : "The service did not take that.");
  if (isTheKey) key.focus();
}

const article = (selector) => JSON.parse(one(selector).dataset.article);

async function override(link, action) {
  const id = article("#write-key");
  const outcome = (await withKey("links", [{ id, link, action }]))?.results[0];
  if (outcome?.outcome !== "stored") return outcome && say(outcome.detail);
  if (one("#box")) location.reload();
  else location.assign(`?${new URLSearchParams({ id })}`);
}

async function showBlocked() {
  if (!one("#blocked")) return;
  const answer = await withKey(`links?${new URLSearchParams({ id: article("#write-key") })}`);
  const rows = (answer?.blocked ?? []).map(({ id, title }) => {
    const row = made("li", { className: "about" });
    const undo = made("button", { textContent: "Unblock", ariaLabel: `Unblock ${title}`, onclick: () => override(id, "clear") });
    row.append(made("span", { className: "tag", textContent: "Blocked" }), made("bdi", { textContent: title }), undo);
    return row;
  });
  one("#blocked").replaceChildren(...rows);
}

// What she has made of an article's timeline. The browser keeps it.
function showEvents(change = {}) {
  const name = `timeline ${article("#timeline")}`;
  const view = { dropped: [], showsAll: false, ...JSON.parse(localStorage.getItem(name)), ...change };
  if (Object.keys(change).length) localStorage.setItem(name, JSON.stringify(view));
  let number = 0;
  for (const event of all(".events li")) {
    const isDropped = event.classList.toggle("dropped", view.dropped.includes(idOf(event)));
    event.hidden = isDropped || (event.classList.contains("minor") && !view.showsAll);
    const pin = event.id && one(`.pins [href="#${event.id}"]`);
    if (event.id && !event.hidden) event.querySelector(".number").textContent = ++number;
    if (pin) Object.assign(pin, { hidden: event.hidden, textContent: number });
  }
  one("#timeline").classList.toggle("whole", view.showsAll);
  one('[data-act="showAllEvents"]')?.replaceChildren(view.showsAll ? "Show the key events" : "Show all events");
  one('[data-act="restoreEvents"]').hidden = !one(".events .dropped");
}

const idOf = (event) => JSON.parse(event.dataset.event).id;

const ACTS = {
  copyChosen: ({ dataset }) => copyList(chosen(), dataset.form),
  clearChosen() {
    remember("chosen", []);
    showChosen();
  },
  copyDraft,
  showAllEvents: () => showEvents({ showsAll: !one("#timeline").classList.contains("whole") }),
  dropEvent(button) {
    showEvents({ dropped: [...all(".events .dropped"), button.closest("li")].map(idOf) });
    one('[data-act="restoreEvents"]').focus({ preventScroll: true });
  },
  restoreEvents: () => showEvents({ dropped: [] }),
  copyTimeline() {
    const events = all(".events li:not([hidden])").map((event) => JSON.parse(event.dataset.event));
    copyList(events, "both", (event, form) => [escaped(event.day), event[form]].filter(Boolean).join(": "));
  },
  printTimeline() {
    document.documentElement.classList.add("only-timeline");
    window.print();
  },
};

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copy(JSON.parse(target.dataset.copy));
  if (target.dataset.override) override(JSON.parse(target.dataset.link), target.dataset.override);
  if (target.dataset.act) ACTS[target.dataset.act](target);
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.chosen) choose(target);
  if (target.id === "write-key" && target.value) showBlocked();
});
// A bar inside a closed fold could not be seen.
document.addEventListener("toggle", ({ target }) => target.contains(one("#chosen")) && !target.open && document.body.append(one("#chosen")), true);
window.addEventListener("pageshow", showChosen);
window.addEventListener("afterprint", () => document.documentElement.classList.remove("only-timeline"));
if (one("#write-key") && (one("#write-key").value = recall("key", ""))) showBlocked();
if (one("#timeline")) showEvents();

const box = one("#words");
box.addEventListener("input", () => (box.rows = Math.min(10, box.value.split("\n").length + Math.floor(box.value.length / 100))));

// Enter sends a few words, and makes a new line in a draft.
function holdsASearch() {
  const { characters, words, fullStop } = JSON.parse(box.dataset.search);
  const length = box.value.match(/\p{sc=Han}{1,2}|[^\s\p{sc=Han}]+/gu)?.length ?? 0;
  return !box.value.includes("\n") && box.value.length <= characters && length <= words && !new RegExp(fullStop).test(box.value.trim());
}

box.addEventListener("keydown", (event) => {
  const isSent = event.ctrlKey || event.metaKey || (holdsASearch() && !event.shiftKey);
  if (event.key === "Enter" && !event.isComposing && isSent) {
    event.preventDefault();
    box.form.requestSubmit();
  }
});
