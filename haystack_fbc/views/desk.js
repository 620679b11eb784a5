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
function copy(text, rich, unlinked = 0) {
  const fill = (event) => {
    event.preventDefault();
    event.clipboardData.setData("text/plain", text);
    if (rich) event.clipboardData.setData("text/html", rich);
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  const lacking = unlinked === 1 ? "1 has no address, and is a title alone." : `${unlinked} have no address, and are titles alone.`;
  say(!isCopied ? "The browser refused to copy." : unlinked ? `Copied. ${lacking}` : "Copied");
}

function copyList(items, form, line = (item, form) => item[form]) {
  const html = `<ul>\n${items.map((each) => `  <li>${line(each, "html")}</li>\n`).join("")}</ul>\n`;
  const markdown = items.map((each) => `- ${line(each, "markdown")}\n`).join("");
  copy(form === "html" ? html : markdown, form === "markdown" ? null : html, items.filter((each) => !each.isLinked).length);
}

// Ticked results. They last from page to page, until she clears them.
const chosen = () => recall("chosen", []);

function showChosen() {
  const ids = chosen().map((each) => each.id);
  for (const tick of all(".tick")) tick.checked = ids.includes(JSON.parse(tick.dataset.chosen).id);
  one("#chosen").hidden = !ids.length;
  one("#chosen-count").textContent = `${ids.length} chosen`;
}

function choose(tick) {
  const item = JSON.parse(tick.dataset.chosen);
  remember("chosen", [...chosen().filter((each) => each.id !== item.id), ...(tick.checked ? [item] : [])]);
  // The bar stays where it is on the screen, and is now one Tab from the tick.
  tick.after(one("#chosen"));
  showChosen();
}

function draftWithLinks(link, plain = (text) => text) {
  // The offsets count characters, and a string's own count an emoji twice.
  const draft = [...JSON.parse(one("#links").dataset.draft)];
  const anchors = all("[data-anchor]:checked").map((each) => JSON.parse(each.dataset.anchor));
  let [text, at] = ["", 0];
  for (const { span: [start, end], address } of anchors.sort((a, b) => a.span[0] - b.span[0])) {
    text += plain(draft.slice(at, start).join("")) + link(plain(draft.slice(start, end).join("")), address);
    at = end;
  }
  return text + plain(draft.slice(at).join(""));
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

async function rule(link, action) {
  const outcome = (await withKey("links", [{ id: JSON.parse(one("#box").dataset.id), link, action }]))?.results[0];
  if (outcome?.outcome === "stored") location.reload();
  else if (outcome) say(outcome.detail);
}

async function showBlocked() {
  const found = await withKey(`links?${new URLSearchParams({ id: JSON.parse(one("#box").dataset.id) })}`);
  const rows = (found?.blocked ?? []).map(({ id, title }) => {
    const row = made("li", { className: "about" });
    const undo = made("button", { textContent: "Unblock", ariaLabel: `Unblock ${title}`, onclick: () => rule(id, "clear") });
    row.append(made("span", { className: "tag", textContent: "Blocked" }), made("bdi", { textContent: title }), undo);
    return row;
  });
  one("#blocked").replaceChildren(...rows);
}

function showEvents() {
  const showsAll = one("#timeline").classList.contains("whole");
  let number = 0;
  for (const event of all(".events li")) {
    event.hidden = event.classList.contains("dropped") || (event.classList.contains("minor") && !showsAll);
    const pin = event.id && one(`.pins [href="#${event.id}"]`);
    if (event.id && !event.hidden) event.querySelector(".number").textContent = ++number;
    if (pin) Object.assign(pin, { hidden: event.hidden, textContent: number });
  }
  one('[data-act="restoreEvents"]').hidden = !one(".events .dropped");
}

const ACTS = {
  copyChosen: ({ dataset }) => copyList(chosen(), dataset.form),
  clearChosen() {
    remember("chosen", []);
    showChosen();
  },
  copyDraft({ dataset }) {
    if (dataset.form === "markdown") return copy(draftWithLinks((words, address) => `[${words}](${address})`));
    const link = (words, address) => `<a href="${escaped(address)}">${words}</a>`;
    const isHtml = /<\/(p|div|a|h\d|li)>/i.test(JSON.parse(one("#links").dataset.draft));
    const paragraphs = draftWithLinks(link, escaped).split(/\n\s*\n/).map((each) => `<p>${each}</p>`);
    copy(draftWithLinks(link), isHtml ? draftWithLinks(link) : paragraphs.join("\n"));
  },
  showAllEvents(button) {
    button.textContent = one("#timeline").classList.toggle("whole") ? "Show the key events" : "Show all events";
    showEvents();
  },
  dropEvent(button) {
    button.closest("li").classList.add("dropped");
    showEvents();
    one('[data-act="restoreEvents"]').focus({ preventScroll: true });
  },
  restoreEvents() {
    for (const event of all(".events .dropped")) event.classList.remove("dropped");
    showEvents();
  },
  copyTimeline() {
    const events = all(".events li:not([hidden])").map((each) => JSON.parse(each.dataset.event));
    copyList(events, "both", (event, form) => [escaped(event.day), event[form]].filter(Boolean).join(": "));
  },
  printTimeline() {
    document.documentElement.classList.add("only-timeline");
    window.print();
  },
};

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copy(JSON.parse(target.dataset.copy));
  if (target.dataset.rule) rule(JSON.parse(target.dataset.link), target.dataset.rule);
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

const box = one("#words");
box.addEventListener("input", () => (box.rows = Math.min(10, box.value.split("\n").length + Math.floor(box.value.length / 100))));
box.addEventListener("keydown", (event) => {
  const isSearch = !box.value.includes("\n") && !event.shiftKey;
  if (event.key === "Enter" && !event.isComposing && (isSearch || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    box.form.requestSubmit();
  }
});
