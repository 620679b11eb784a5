"use strict";
// The page works without this. It adds copying, and a box that grows with what is pasted.
document.documentElement.classList.add("can-copy");

const box = document.getElementById("words");
const chosen = () => [...document.querySelectorAll("input.copying:checked")];
const LISTS = {
  html: (boxes) => `<ul>\n${boxes.map((each) => `  <li>${each.dataset.html}</li>\n`).join("")}</ul>\n`,
  markdown: (boxes) => boxes.map((each) => `- ${each.dataset.markdown}\n`).join(""),
};
let fading;

async function copy(text) {
  const status = document.getElementById("status");
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page on plain HTTP, other than this computer's own, is not given the clipboard.
    const holder = Object.assign(document.createElement("textarea"), { value: text, className: "holder" });
    document.body.append(holder);
    holder.select();
    document.execCommand("copy");
    holder.remove();
  }
  status.textContent = "Copied";
  clearTimeout(fading);
  fading = setTimeout(() => (status.textContent = ""), 2000);
}

function showChosen() {
  document.getElementById("chosen").hidden = !chosen().length;
  document.getElementById("chosen-count").textContent = `${chosen().length} chosen`;
}

document.addEventListener("click", ({ target: { dataset } }) => {
  if (dataset.copy) copy(dataset.copy);
  if (dataset.chosen) copy(LISTS[dataset.chosen](chosen()));
});
document.addEventListener("change", showChosen);
window.addEventListener("pageshow", showChosen);

box.addEventListener("input", () => (box.rows = Math.min(10, box.value.split("\n").length + Math.floor(box.value.length / 100))));
box.addEventListener("keydown", (event) => {
  const isSearch = !box.value.includes("\n") && !event.shiftKey;
  if (event.key === "Enter" && !event.isComposing && (isSearch || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    box.form.requestSubmit();
  }
});
