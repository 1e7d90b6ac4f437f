// One system's card: its edits, replayed to a step, and its output.

// Each stage's name and its legend: one example of each symbol, as [text, class, probability, meaning].
const STAGES = [
  ["deletion", [
    ["word", "", 3, "is kept. The number is its probability of deletion, in %."],
    ["word", "deleted", 88, "is deleted."],
  ]],
  ["placeholders", [
    ["□□", "gap", 75, "Two placeholders are inserted here. The number is the probability of that length, in %."],
    ["|", "closed", 60, "Nothing is inserted here, but the model gives that less than 70%."],
  ]],
  ["fill", [["word", "filled", 55, "fills a placeholder. The number is its probability, in %."]]],
];
// Other decoders' rounds are shown as the same three steps. This says what each step stands for, by the decoder's stages.
const MEANINGS = {
  "length mask token": [
    "Masks these tokens. A number is 100 minus the model's confidence.", "Its masks. Round 1 predicts their number.", "Fills the masks."],
  "length token": ["Will rewrite these tokens.", "The places that change. Round 1 predicts the length.", "Writes every place at once."],
  insert: ["Never deletes.", "Chooses the gaps. A number is the probability of the likeliest token.", "Inserts one token into each."],
};
// Moses' escapes, which a model's tokens may hold.
const ESCAPES = { apos: "'", quot: '"', amp: "&", lt: "<", gt: ">", "#91": "[", "#93": "]", "#124": "|" };
const unescaped = (token) => token.replace(/&(apos|quot|amp|lt|gt|#91|#93|#124);/g, (_, name) => ESCAPES[name]);

// Replays the edits. Step 0 is the start; each round adds three. A step is a list of [text, class, probability].
function replay({ start, rounds }) {
  let tokens = start;
  const plain = (token) => [token, ""];
  const steps = [tokens.map(plain)];
  for (const [deleted, gaps, filled, deleteP, gapP, fillP] of rounds) {
    steps.push(tokens.map((token, n) => [token, deleted[n] ? "deleted" : "", deleteP[n]]));
    const kept = tokens.filter((_, n) => !deleted[n]);
    const [shown, placed] = [[], []];
    for (let n = 0; n <= kept.length; n++) {
      if (gaps[n]) shown.push([gaps[n] > 6 ? `□ × ${gaps[n]}` : "□".repeat(gaps[n]), "gap", gapP[n]]);
      else if (gapP[n] < 70) shown.push(["|", "closed", gapP[n]]);
      placed.push(...Array(gaps[n] ?? 0).fill("<pld>"));
      if (n < kept.length) {
        shown.push(plain(kept[n]));
        placed.push(kept[n]);
      }
    }
    let slot = 0;
    const isSlot = (token) => (token === "<pld>" || token === "<unk>") && slot < filled.length;
    const after = placed.map((token) => (isSlot(token) ? [filled[slot], "filled", fillP[slot++]] : plain(token)));
    steps.push(shown, after);
    tokens = after.map(([token]) => token);
  }
  return [...steps, tokens.map(plain)]; // The last stands for every step after the sentence has stopped.
}

function tokenBox([text, kind, p], n = 0, all = []) {
  const repeats = !["gap", "closed"].includes(kind) && text === all[n - 1]?.[0];
  const shown = [element("span", "", unescaped(text)), element("small", "", p ?? "")];
  return element("div", `token ${kind}${repeats ? " duplicate" : ""}`, ...shown);
}

// With no `step`, the card has only the output.
function card(name, output, step, stretches) {
  const steps = replay(output);
  const stopped = step >= steps.length - 1;
  const count = (number, noun) => number && `${number} ${noun}${number > 1 ? "s" : ""}`;
  const facts = [
    output.bleu === null ? "No BLEU" : `BLEU ${output.bleu.toFixed(1)}`,
    output.rounds.length && count(output.rounds.length, "round") + (stopped ? ", stopped" : ""),
    count(output.duplicates, "duplicated token"),
    output.invalid.length && `invalid: ${output.invalid.join(", ")}`,
  ];
  const parts = [element("h3", "", name, element("span", "quiet", facts.filter(Boolean).join(" · ")))];
  if (step !== undefined) {
    const tokens = steps[Math.min(step, steps.length - 1)].map(tokenBox);
    const empty = element("span", "quiet", output.rounds.length ? "Empty." : "No edits to show.");
    parts.push(
      element("div", "quiet meaning", (!stopped && step && MEANINGS[output.stages]?.[(step + 2) % 3]) || ""),
      element("div", "tokens", ...(tokens.length ? tokens : [empty])));
  }
  const text = element("bdi", "", ...highlighted(output.text, stretches));
  return element("div", "card", ...parts, element("div", "output", element("small", "", "Output "), text));
}
