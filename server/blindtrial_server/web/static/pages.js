// Sorting, finding, copying and live updates. Every page can be read and used without them.
"use strict";

const POLL_MS = 3000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// What the reader chose, by the id of its table, so that it survives an update.
const orders = new Map();
const filters = new Map();

function button(label, onClick) {
  const made = document.createElement("button");
  made.type = "button";
  made.append(...label);
  made.addEventListener("click", onClick);
  return made;
}

function sort(table) {
  const { column, direction } = orders.get(table.id);
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header) => header.removeAttribute("aria-sort"));
  headers[column]?.setAttribute("aria-sort", direction);
  const sign = direction === "ascending" ? 1 : -1;
  const byText = headers[column]?.hasAttribute("data-text");
  const compare = (a, b) => {
    if (!a || !b) return !a - !b; // what is missing comes last, in either direction
    return sign * (byText ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  };
  const value = (row) => row.cells[column]?.dataset.value;
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b))));
}

function makeSortable(table) {
  for (const header of all("[data-sort]", table)) {
    const choose = () => {
      const turned = { ascending: "descending", descending: "ascending" };
      const direction = turned[header.getAttribute("aria-sort")] ?? header.dataset.sort;
      orders.set(table.id, { column: header.cellIndex, direction });
      sort(table);
    };
    header.append(button([...header.childNodes], choose));
  }
  if (orders.has(table.id)) sort(table);
}

function makeFilter(input) {
  const id = input.dataset.filter;
  const apply = () => {
    filters.set(id, input.value);
    const wanted = input.value.trim().toLowerCase();
    for (const row of document.getElementById(id).tBodies[0].rows) {
      row.hidden = !row.querySelector(".name").dataset.value.toLowerCase().includes(wanted);
    }
  };
  input.hidden = false;
  input.value = filters.get(id) ?? "";
  input.addEventListener("input", apply);
  apply();
}

function makeCopyable(box) {
  const code = box.querySelector("code");
  const copy = button(["Copy"], async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      copy.textContent = "Copied";
    } catch {
      // Plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      copy.textContent = "Selected";
    }
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  box.append(copy);
}

function enhance(root) {
  all("[data-sortable]", root).forEach(makeSortable);
  all("[data-filter]", root).forEach(makeFilter);
  all(".copyable", root).forEach(makeCopyable);
  for (const time of all("time", root)) {
    const style = { dateStyle: "full", timeStyle: "long" };
    time.title = new Date(time.dateTime).toLocaleString(undefined, style);
  }
  for (const back of all("[data-back]", root)) {
    back.hidden = history.length < 2;
    back.addEventListener("click", () => history.back());
  }
}

// Each live region as the server last sent it.
const sent = new Map(all("[data-live]").map((region) => [region.id, region.outerHTML]));
let etag = "";
// A reload would lose what was typed or chosen. Sending the form offers to sign in again.
let typed = false;
addEventListener("input", (event) => (typed ||= event.target.form?.method === "post"));

function replace(region, fresh) {
  const controls = "a, button, input, summary, [tabindex]";
  // Focus returns only to a control that does the same thing, so a link's address names its object.
  const name = (control) => `${control.id} ${control.getAttribute("href")} ${control.textContent}`;
  const focused = region.contains(document.activeElement) && name(document.activeElement);
  const scrolled = all(".scroll, .flush", region).map((box) => box.scrollLeft);
  const opened = all("details", region).map((details) => details.open);
  region.replaceWith(fresh);
  enhance(fresh);
  all(".scroll, .flush", fresh).forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
  all("details", fresh).forEach((details, i) => (details.open = opened[i] ?? details.open));
  all(controls, fresh).find((control) => name(control) === focused)?.focus({ preventScroll: true });
}

async function update() {
  const reply = await fetch(location.href, { headers: { "If-None-Match": etag } });
  if (reply.redirected) return typed || location.reload(); // the session has ended
  if (reply.status === 304) return;
  if (!reply.ok) throw new Error(reply.statusText);
  etag = reply.headers.get("ETag") ?? "";
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.outerHTML !== sent.get(region.id)) {
      sent.set(region.id, fresh.outerHTML);
      replace(region, fresh);
    }
  }
}

async function poll() {
  if (!document.querySelector("[data-live]")) return;
  if (!document.hidden) {
    const failed = await update().then(() => false, () => true);
    document.body.classList.toggle("offline", failed);
  }
  setTimeout(poll, POLL_MS);
}

// A sign-in link keeps its key in the fragment, which is not sent until this form is.
function followSignInLink() {
  const form = document.getElementById("link");
  if (!form || !location.hash) return;
  form.elements.link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.hidden = false;
  document.getElementById("by-token").hidden = true;
  form.querySelector("button").focus();
}

// This page answers a form that was not taken. Reloading it sends the form again, with its files.
function resendOnSigningIn(form) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form));
    const reply = await fetch(form.action, { method: "POST", body }).catch(() => null);
    if (reply?.redirected) location.reload();
    else form.querySelector("[role=alert]").hidden = false;
  });
}

enhance(document);
all("form[data-resend]").forEach(resendOnSigningIn);
followSignInLink();
// The server is still preparing what this form asked for, and holds its reply for a while.
setTimeout(() => document.querySelector("form[data-again]")?.submit(), 500);
addEventListener("hashchange", followSignInLink);
setTimeout(poll, POLL_MS);
