// The sentence explorer: its filters, its list and its keys.

const PAGE = 150; // List rows added at a time.
const FILTERS = { search: "", domain: "", system: "", duplicates: "", invalid: "" };
const CONTROLS = { set: "0", ...FILTERS, order: "line" }; // By id, with their defaults.
const FIRST_DRAFT = 3; // The step that is shown first. It says more than an empty start.
const state = { set: null, systems: [], sentences: [], found: [], place: 0, step: FIRST_DRAFT, typing: false };

const valueOf = (id) => ($(id).type === "checkbox" ? ($(id).checked ? "1" : "") : $(id).value);
const query = () => fold($("search").value.trim());
const chosenSystem = () => state.systems.indexOf($("system").value);
// The outputs that the filters, the list's score and the steps look at.
const judged = (sentence) => (chosenSystem() < 0 ? sentence.outputs : [sentence.outputs[chosenSystem()]]);
const worst = (outputs) => Math.min(...outputs.map((output) => output.bleu));

function setControl(id, value) {
  if ($(id).type === "checkbox") $(id).checked = Boolean(value);
  else $(id).value = value;
  if ($(id).selectedIndex < 0) $(id).value = CONTROLS[id]; // The address names something that this page lacks.
}

function loadSet() {
  if (state.set === valueOf("set")) return;
  state.set = valueOf("set");
  const data = JSON.parse(document.querySelectorAll("script.set")[state.set].textContent);
  Object.assign(state, { systems: data.systems, baseline: data.baseline });
  state.sentences = data.rows.map(([line, domain, source, reference, outputs]) => ({
    line, domain, source, reference,
    outputs: outputs.map(([text, bleu, duplicates, invalid, start, rounds, stages]) => (
      { text, bleu, duplicates, invalid, start, rounds, stages })),
  }));
  const domains = [...new Set(state.sentences.map((own) => own.domain))].filter((name) => name !== null).sort();
  for (const [id, names] of [["domain", domains], ["system", data.systems]]) {
    $(id).replaceChildren(new Option("all", ""), ...names.map((name) => new Option(name, name)));
  }
  $("domain").parentElement.hidden = !domains.length;
  $("note").textContent = data.note;
}

// Lists the sentences that pass the filters, and shows the one on this line, or else the first.
function filter(line) {
  const [wanted, domain, order] = [query(), valueOf("domain"), valueOf("order")];
  const [duplicates, invalid] = [valueOf("duplicates"), valueOf("invalid")];
  const holds = (own) => (own.folded ??= fold(own.text ?? `${own.source}\n${own.reference}`)).includes(wanted);
  state.found = state.sentences.filter((sentence) => {
    const outputs = judged(sentence);
    sentence.worst = worst(outputs);
    return (!domain || sentence.domain === domain)
      && outputs.some((output) => (!duplicates || output.duplicates) && (!invalid || output.invalid.length))
      && (!wanted || holds(sentence) || outputs.some(holds));
  });
  const spread = ({ outputs }) => Math.max(...outputs.map((output) => output.bleu)) - worst(outputs);
  if (order === "worst") state.found.sort((a, b) => a.worst - b.worst);
  if (order === "spread") state.found.sort((a, b) => spread(b) - spread(a));
  $("count").textContent = `${state.found.length} of ${state.sentences.length} sentences`;
  $("list").replaceChildren();
  $("panes").hidden = $("key").hidden = !state.found.length;
  $("nothing").hidden = state.found.length > 0;
  choose(state.found.findIndex((sentence) => sentence.line === line));
}

function extendList() {
  const first = $("list").children.length;
  $("list").append(...state.found.slice(first, first + PAGE).map(({ line, source, worst: score }, n) => {
    const text = element("span", "text", ...highlighted(source, hits(source, query())));
    const row = element("div", "", element("small", "", line), text, element("small", "score", score.toFixed(0)));
    row.setAttribute("role", "option");
    row.onclick = () => {
      choose(first + n);
      writeAddress(true);
    };
    return row;
  }));
}

function choose(place) {
  if (!state.found.length) return;
  const list = $("list");
  state.place = Math.max(0, Math.min(place, state.found.length - 1));
  while (list.children.length <= state.place) extendList();
  list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  const row = list.children[state.place];
  row.setAttribute("aria-selected", "true");
  const [box, own] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  list.scrollTop += Math.min(0, own.top - box.top) + Math.max(0, own.bottom - box.bottom);
  const sentence = state.found[state.place];
  for (const id of ["source", "reference"]) $(id).replaceChildren(...highlighted(sentence[id], hits(sentence[id], query())));
  const anchor = chosenSystem() < 0 ? state.baseline : chosenSystem();
  $("anchor").textContent = state.systems[anchor];
  state.stretches = sentence.outputs.map((output, n, all) => [
    ...remarkable(output, n === anchor ? all.filter((other) => other !== output) : [all[anchor]]),
    ...hits(output.text, query()),
  ]);
  $("step").max = 3 * Math.max(...judged(sentence).map((output) => output.rounds.length));
  showStep(state.step);
}

// `state.step` may pass this sentence's last step, so that a short sentence does not reset it for the next one.
const shownStep = () => Math.min(state.step, Number($("step").max));

function showStep(wanted) {
  state.step = Math.max(0, wanted);
  const [step, chosen] = [$("step").value = shownStep(), chosenSystem()];
  const [stage, legend] = STAGES[(step + 2) % 3];
  $("stage").textContent = step ? `Round ${Math.ceil(step / 3)}, ${stage}` : "Start";
  $("legend").replaceChildren(...(step ? legend : []).map((own) => element("div", "bar", tokenBox(own), own[3])));
  const cards = state.found[state.place].outputs.map((output, n) => (
    card(state.systems[n], output, chosen < 0 || n === chosen ? step : undefined, state.stretches[n])));
  cards[chosen]?.classList.add("chosen");
  $("cards").replaceChildren(...(chosen < 0 ? [] : cards.splice(chosen, 1)), ...cards);
}

currentView = () => {
  const changed = Object.keys(CONTROLS).filter((id) => valueOf(id) !== CONTROLS[id]).map((id) => [id, valueOf(id)]);
  const isFirstView = !changed.length && !state.place && state.step === FIRST_DRAFT;
  const place = isFirstView || !state.found.length ? {} : { line: state.found[state.place].line, step: shownStep() };
  return { ...Object.fromEntries(changed), ...place };
};

showView = (view) => {
  for (const [id, usual] of Object.entries(CONTROLS)) {
    setControl(id, view[id] ?? usual);
    loadSet(); // The set comes first, because it decides the other controls' options.
  }
  Object.assign(state, { step: /^\d+$/.test(view.step) ? Number(view.step) : FIRST_DRAFT, typing: false });
  filter(Number(view.line));
};

const moveTo = (step) => showStep(Math.min(step, Number($("step").max)));
const SENTENCE_KEYS = { ArrowDown: () => choose(state.place + 1), ArrowUp: () => choose(state.place - 1) };
const STEP_KEYS = {
  ArrowRight: () => moveTo(shownStep() + 1),
  ArrowLeft: () => moveTo(shownStep() - 1),
  Home: () => moveTo(0),
  End: () => moveTo(Infinity),
};

function isInView() {
  const { top, bottom } = $("explorer").getBoundingClientRect();
  return top < 0.67 * innerHeight && bottom > 0.33 * innerHeight;
}

let usesTab = false; // Someone who reaches a dropdown with Tab needs ↑ and ↓ to choose in it.
document.addEventListener("pointerdown", () => (usesTab = false));
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  usesTab ||= key === "Tab";
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (usesTab && target.tagName === "SELECT" && key in SENTENCE_KEYS) return;
  if (target === $("search")) {
    if (!["Enter", "Escape", "ArrowDown"].includes(key)) return;
    $("list").focus({ preventScroll: true });
  } else if (key === "/") {
    $("explorer").scrollIntoView();
    $("search").focus();
  } else if ((key in SENTENCE_KEYS || key in STEP_KEYS) && state.found.length && isInView()) {
    (SENTENCE_KEYS[key] ?? STEP_KEYS[key])(); // Elsewhere on the page, these keys scroll.
    writeAddress(key in SENTENCE_KEYS, event.repeat);
  } else return;
  event.preventDefault();
});

$("filters").onsubmit = (event) => event.preventDefault();
$("filters").onchange = ({ target }) => {
  state.typing = false;
  if (target === $("search")) return;
  const keepsSentence = !["set", "order"].includes(target.id);
  const line = state.found[state.place]?.line;
  loadSet();
  filter(keepsSentence ? line : undefined);
  writeAddress(true);
  if (target.tagName === "SELECT" && !usesTab) $("list").focus({ preventScroll: true });
};
$("search").oninput = () => {
  filter();
  writeAddress(!state.typing); // One search is one entry of the history.
  state.typing = true;
};
$("clear").onclick = () => {
  Object.entries(FILTERS).forEach(([id, usual]) => setControl(id, usual));
  filter();
  writeAddress(true);
};
$("step").oninput = () => {
  moveTo(Number($("step").value));
  writeAddress(false, true);
};
for (const [id, key] of [["back", "ArrowLeft"], ["forward", "ArrowRight"]]) {
  $(id).onclick = () => {
    STEP_KEYS[key]();
    writeAddress(false);
  };
}
$("list").onscroll = ({ target }) => target.scrollTop + 2 * target.clientHeight > target.scrollHeight && extendList();
