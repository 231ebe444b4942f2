// Pages arrive whole from the server. This adds live refresh, uploads, dialogs, local times and kept choices.

const main = document.querySelector("main");
const chooser = document.querySelector("[data-keeps-choices]");
const gateFile = document.getElementById("gate-file");
const recentFile = document.getElementById("field-gate_file");
const binsFile = document.getElementById("bins-file");
const DATASETS = "/v1/datasets";
const RETRY_SECONDS = 5;
// A webhook's address is often a secret.
const NEVER_KEPT = ["csrf", "once", "webhook"];
const LONGEST_QUERY = 20000;

function showLocalTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const moment = new Date(element.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const parts = { day: "numeric", month: "short", year, hour: "2-digit", minute: "2-digit" };
    element.textContent = moment.toLocaleString("en-GB", parts);
  }
}

// Changes only what differs, so focus, scrolling, typed text and open dialogs survive a refresh.
function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "DIALOG") return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unmatched = new Set(old.childNodes);
  const pairs = [...fresh.childNodes].map((child) => {
    for (const node of unmatched) {
      if (node.nodeName === child.nodeName && node.id === child.id) {
        unmatched.delete(node);
        return [node, child];
      }
    }
    return [child, child];
  });
  unmatched.forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [node, child] of pairs) {
    // Moving an element would take its focus away, so the blank text in its way moves instead.
    while (next !== node && next?.nodeType === Node.TEXT_NODE && node.nodeType === Node.ELEMENT_NODE) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
    if (node !== child) update(node, child);
  }
}

async function refresh() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  // The login has ended, or the page's subject is gone: the server will say which.
  if (response.redirected || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  showLocalTimes(page);
  document.title = page.title;
  const [fresh, message] = [page.querySelector("main"), document.getElementById("message")];
  if (message) fresh.prepend(message.cloneNode(true));
  update(main, fresh);
}

async function keepFresh() {
  const stale = document.getElementById("stale");
  while (Number(main.dataset.refreshSeconds)) {
    const seconds = stale.hidden ? main.dataset.refreshSeconds : RETRY_SECONDS;
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (document.hidden) continue;
    stale.hidden = await refresh().then(() => true, () => false);
  }
}

// What is filled in goes into the page's address, from which the server fills the form again. So it survives
// Back, a reload and a login, and a link can carry it on.
function choices() {
  const kept = new URLSearchParams(location.search);
  kept.delete("reading");
  if (!chooser) return kept;
  if (chooser.id !== "upload") kept.delete("like");
  for (const field of chooser.elements) kept.delete(field.name);
  for (const [name, value] of new FormData(chooser)) {
    if (value && !NEVER_KEPT.includes(name)) kept.append(name, value);
  }
  return kept;
}

// A form offers only what suits its task, which is the chosen one, or else that of the model it names.
// What it does not offer is disabled too, so that it is not sent.
function offerWhatSuits() {
  const regressions = document.getElementById("regressions");
  if (!regressions) return;
  const [task, model, name] = ["task", "model", "name"].map((id) => document.getElementById(`field-${id}`));
  const isRegression = JSON.parse(regressions.value).includes((model ?? name).value.trim().split(/[:@]/)[0]);
  const chosen = task?.value || (isRegression ? "regression" : "classification");
  for (const element of chooser.querySelectorAll("[data-task]")) {
    element.hidden = element.disabled = element.dataset.task !== chosen;
    if (element.hidden && element.selected) element.closest("select").value = "";
  }
}

function withChoices(address) {
  const [url, kept] = [new URL(address, location.href), choices()];
  url.searchParams.forEach((value, name) => kept.set(name, value));
  return `${kept}`.length > LONGEST_QUERY ? url : `${url.pathname}?${kept}`;
}

function keepChoices() {
  history.replaceState(null, "", withChoices(location.pathname));
}

// The file is the request's whole body, so it streams from disk. Only XMLHttpRequest reports progress.
// The promise gives the server's answer, or else fails with a sentence for the page.
function sendFile(input, path, query, mostMb, onProgress = () => {}) {
  const [file] = input.files;
  return new Promise((resolve, reject) => {
    const fail = (message, status) => {
      // The browser would go on taking it for empty, even once it is mended.
      if (!file.size) input.value = "";
      reject(Object.assign(new Error(message), { status }));
    };
    if (file.size > mostMb * 1e6) return fail(`${file.name} is past the limit of ${mostMb} MB.`);
    query.set("name", file.name);
    const request = new XMLHttpRequest();
    request.open("POST", `${path}?${query}`);
    request.setRequestHeader("X-CSRF-Token", document.querySelector("meta[name=csrf]").content);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    // A browser refuses to read a file that was saved again after it was chosen.
    request.onerror = () =>
      file.slice(0, 1).arrayBuffer().then(
        () => fail("The upload was cut off. Check the connection, and try again."),
        () => {
          input.value = "";
          fail(`${file.name} has changed since it was chosen. Choose it again.`);
        },
      );
    request.onload = () => {
      if (request.status < 300) return resolve(request.response);
      if (request.status === 401) return location.reload();
      fail(request.response?.detail ?? `The upload failed with status ${request.status}.`, request.status);
    };
    request.send(file);
  });
}

async function upload(form) {
  const [bar, status, error] = ["progress", "status", "error"].map((id) => form.querySelector(`#upload-${id}`));
  const button = form.querySelector("button");
  const query = new URLSearchParams();
  for (const [name, text] of new FormData(form)) {
    const values = (name === "columns" ? text.split(",") : [text]).map((value) => value.trim());
    if (text.trim()) values.forEach((value) => query.append(name, value));
  }
  const showProgress = (share) => {
    bar.value = share;
    if (share === 1) status.textContent = "Reading the file…";
  };
  status.textContent = "Uploading…";
  [error.hidden, bar.hidden, button.disabled] = [true, false, true];
  try {
    const mostMb = Number(form.dataset.mostMb);
    const { id } = await sendFile(form.querySelector("#file"), DATASETS, query, mostMb, showProgress);
    location.assign(withChoices(`/new/${id}`));
  } catch ({ message, status: code }) {
    const label = (name) => form.querySelector(`[for=field-${name.replaceAll("-", "_")}]`)?.textContent;
    error.textContent = message.replace(/--([a-z-]+)/g, (option, name) => (label(name) ? `“${label(name)}”` : option));
    if (code === 422) form.querySelector("#reading").open = true;
    status.textContent = "";
    [error.hidden, bar.hidden, button.disabled] = [false, true, false];
    error.focus();
  }
}

// With a file chosen, the promotion dialog's button runs the gate and promotes nothing.
function labelGateButton() {
  const gated = gateFile.value || recentFile.value;
  gateFile.form.querySelector(".primary").textContent = gated ? "Run the gate" : "Promote";
}

async function uploadThenRunGate() {
  const { form } = gateFile;
  const [button, error] = [form.querySelector(".primary"), form.querySelector("#gate-error")];
  [button.disabled, button.textContent, error.hidden] = [true, "Uploading…", true];
  try {
    const query = new URLSearchParams({ kind: "evaluate" });
    const { id } = await sendFile(gateFile, DATASETS, query, Number(gateFile.dataset.mostMb));
    recentFile.add(new Option(gateFile.files[0].name, id, true, true));
    gateFile.value = "";
    form.submit();
  } catch ({ message, status }) {
    const advice = status === 422 ? " To say how a file is read, upload it under New job first." : "";
    [error.textContent, error.hidden, error.closest("details").open] = [message + advice, false, true];
    button.disabled = false;
    error.focus();
  }
  labelGateButton();
}

// The file only fills the field of bins, so what is trained is what the form shows.
async function fillBins() {
  const [field, error] = ["field-bins", "bins-error"].map((id) => document.getElementById(id));
  const button = chooser.querySelector(".primary");
  [button.disabled, error.hidden] = [true, true];
  try {
    field.value = (await sendFile(binsFile, "/new/bins", new URLSearchParams(), Number(binsFile.dataset.mostMb))).text;
    field.setCustomValidity("");
    keepChoices();
  } catch ({ message }) {
    [error.textContent, error.hidden] = [message, false];
    // Otherwise the form would train without the bins that were meant.
    field.setCustomValidity("That file of bins was refused. Choose another, or edit this field.");
    field.addEventListener("input", () => field.setCustomValidity(""), { once: true });
    error.focus();
  }
  // The same file can then be chosen again once it is mended.
  [binsFile.value, button.disabled] = ["", false];
}

document.addEventListener("submit", (event) => {
  if (event.target === chooser) keepChoices();
  if (event.target.id === "upload") {
    event.preventDefault();
    upload(event.target);
  } else if (event.target === gateFile?.form && gateFile.value) {
    event.preventDefault();
    uploadThenRunGate();
  } else if (event.target.method === "post") {
    // A double click must not act twice.
    event.target.querySelectorAll("button:not([type=button])").forEach((button) => (button.disabled = true));
  }
});

chooser?.addEventListener("input", offerWhatSuits);
chooser?.addEventListener("change", keepChoices);
binsFile?.addEventListener("change", fillBins);
gateFile?.form.addEventListener("change", labelGateButton);

document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-carries-choices]");
  if (link) link.href = withChoices((link.dataset.carriesChoices ||= link.getAttribute("href")));
  if (target.matches("[data-opens]")) document.getElementById(target.dataset.opens).showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
  if (target.matches("[data-goes-back]")) history.back();
});

// A page that Back brings out of the browser's memory would still have its buttons disabled.
addEventListener("pageshow", () => {
  document.querySelectorAll("button:disabled").forEach((button) => (button.disabled = false));
  if (gateFile) labelGateButton();
  offerWhatSuits();
});

const drop = document.querySelector(".drop");
drop?.addEventListener("dragover", (event) => event.preventDefault());
drop?.addEventListener("drop", (event) => {
  event.preventDefault();
  drop.querySelector("input").files = event.dataTransfer.files;
});

// A message about what was just done should not come back with a reload.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

offerWhatSuits();
if (chooser?.querySelector("p[role=alert]:not([hidden])")) keepChoices();
// No choice that was carried here may act unseen.
for (const field of chooser?.querySelectorAll("details .field :is(input, select, textarea)") ?? []) {
  if (field.value) field.closest("details").open = true;
}

showLocalTimes(document);
keepFresh();
