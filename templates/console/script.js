// Every page works without this. It keeps pages live, and sends forms without leaving the page.
const QUICKEST = 1000, SLOWEST = 4000;
const CONTROLS = "input:not([type=hidden]), textarea, select";
let wait = QUICKEST, timer, isSending = false;

const main = () => document.querySelector("main");
const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const isTouched = (control) =>
  control.options
    ? control.selectedIndex !== Math.max(0, [...control.options].findIndex((each) => each.defaultSelected))
    : ["checkbox", "radio"].includes(control.type)
      ? control.checked !== control.defaultChecked
      : control.value !== control.defaultValue;
const holdsText = (node) => [...(node.querySelectorAll?.("textarea, input:not([type])") ?? [])].some(isTouched);
// A form's `id` may be one of its fields.
const nameOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? node.dataset?.key ?? ""}`;

// Changes only what differs, so that focus, selection, scrolling and what is typed or unfolded all stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A form keeps its key, so that to send it again after a lost reply does nothing twice.
  if (old.isEqualNode(fresh) || old.matches("[name=key]") || (old.matches(CONTROLS) && isTouched(old))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "tabindex" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) {
    if (!spare.has(nameOf(child))) spare.set(nameOf(child), []);
    spare.get(nameOf(child)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(nameOf(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) if (!holdsText(gone)) gone.remove();
  // From the end, and without moving what is there: to move an element takes its focus.
  let next = null;
  for (const [kept, child] of pairs.reverse()) {
    const isPlaced = kept && (!next || kept.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_FOLLOWING);
    if (kept && !isPlaced && kept.nodeType === Node.ELEMENT_NODE && next.nodeType === Node.TEXT_NODE) kept.after(next);
    else if (!isPlaced) old.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
    next = kept ?? child;
  }
}

function update(page) {
  const focused = document.activeElement, region = focused.closest("[data-live]");
  const root = document.documentElement;
  const followsEnd = scrollY > 0 && document.getElementById("steps") && root.scrollHeight - scrollY - innerHeight < 8;
  for (const live of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(live.id);
    if (fresh) morph(live, fresh);
  }
  if (region && document.activeElement !== focused) {
    region.tabIndex = -1;
    (focused.isConnected ? focused : region).focus({ preventScroll: true });
  }
  if (followsEnd) scrollTo(0, root.scrollHeight);
  main().dataset.version = page.querySelector("main").dataset.version;
  document.title = page.title;
}

// It asks, and holds no stream open, since a browser has only six connections for all of its tabs.
async function poll() {
  const shown = main(), { version, source } = shown.dataset;
  if (version && !document.hidden && !isSending) {
    let trouble = "";
    try {
      const response = await fetch(source, { headers: { "If-None-Match": version } });
      const page = response.ok && (await parsed(response));
      if (page && shown === main() && !isSending) update(page);
      wait = page ? QUICKEST : Math.min(wait * 1.2, SLOWEST);
      if (response.status >= 400) trouble = response.status === 401 ? "You are signed out." : "Trying again.";
    } catch {
      [trouble, wait] = ["The server does not answer.", SLOWEST];
    }
    const link = document.getElementById("link"), text = trouble && `This page is not up to date. ${trouble}`;
    if (link.textContent !== text) link.textContent = text;
  }
  pollIn(wait);
}

function pollIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(poll, milliseconds);
}

// The server gives back what was typed in the form that was sent, but for its files.
function replace(page, form, isDone) {
  const fresh = page.querySelector("main"), focused = document.activeElement.getAttribute("id");
  for (const control of [...main().querySelectorAll(CONTROLS)].filter(isTouched)) {
    const stays = control.form !== form || (control.type === "file" && !isDone);
    if (stays) page.getElementById(control.id)?.replaceWith(control);
  }
  main().replaceWith(fresh);
  document.title = page.title;
  const first = fresh.querySelector("[autofocus]");
  (first ?? document.getElementById(focused) ?? fresh).focus({ preventScroll: !first });
}

function complain(text) {
  const note = Object.assign(document.createElement("p"), { className: "note bad", role: "alert", tabIndex: -1 });
  note.textContent = `${text} What you typed is still here.`;
  document.getElementById("said").replaceChildren(note);
  note.focus();
}

async function send(form, button) {
  const fields = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await fetch(form.action, { method: "POST", body });
  if (response.status === 401) return complain("You are signed out. Sign in in another tab, and send this again.");
  if (!response.headers.get("Content-Type").startsWith("text/html")) {
    return complain((await response.json()).error.message);
  }
  if (response.redirected && new URL(response.url).pathname !== location.pathname) {
    location.assign(response.url);
    return new Promise((resolve) => addEventListener("pageshow", resolve)); // so nothing more is sent from here
  }
  replace(await parsed(response), form, response.redirected);
  history.replaceState(null, "", response.url);
  wait = QUICKEST;
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (isSending) return;
  isSending = form.ariaBusy = true;
  await send(form, event.submitter).catch(() => complain("The server did not answer. It is safe to send this again."));
  isSending = form.ariaBusy = false;
});

// The second click of a double click could land on whatever has taken the button's place.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.id === "sql") event.target.form.requestSubmit();
});
addEventListener("visibilitychange", () => pollIn(0));
pollIn(wait);
