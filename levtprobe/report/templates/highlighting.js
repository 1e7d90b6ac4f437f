// Searching text, and marking parts of it. Users' text reaches the page only as text nodes.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// The letters that Unicode does not decompose, and the quotation marks that keyboards lack.
const PLAIN = { œ: "oe", æ: "ae", ß: "ss", ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ς: "σ", "’": "'", "‘": "'", "“": '"', "”": '"' };
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");
const fold = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(UNDECOMPOSED, (c) => PLAIN[c]);

// A stretch is [start, end, class], in the text's own positions.
function hits(text, query) {
  if (!query) return [];
  let [folded, position] = ["", 0];
  const origins = []; // For each folded position, the character that it comes from, with that character's accents.
  for (const [character] of text.matchAll(/[^]\p{M}*/gu)) {
    folded += fold(character);
    while (origins.length < folded.length) origins.push([position, position + character.length]);
    position += character.length;
  }
  const found = [];
  for (let at = folded.indexOf(query); at >= 0; at = folded.indexOf(query, at + query.length)) {
    found.push([origins[at][0], origins[at + query.length - 1][1], "hit"]);
  }
  return found;
}

const SEGMENTER = new Intl.Segmenter(undefined, { granularity: "word" });
const wordsOf = (text) => [...SEGMENTER.segment(text)].filter(({ segment }) => segment.trim());
const stretch = ({ index, segment }, kind) => [index, index + segment.length, kind];

// Which of our words are outside a longest common subsequence with theirs.
function unshared(ours, theirs) {
  const longest = Array.from({ length: ours.length + 1 }, () => new Uint16Array(theirs.length + 1));
  const same = (i, j) => ours[i].segment === theirs[j].segment;
  for (let i = ours.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      longest[i][j] = same(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const flags = ours.map(() => true);
  for (let [i, j] = [0, 0]; i < ours.length && j < theirs.length;) {
    if (same(i, j)) [flags[i++], j] = [false, j + 1];
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return flags;
}

// The words of an output that most of the `others` lack, that repeat the word before, or that are invalid.
function remarkable(output, others) {
  const words = wordsOf(output.text);
  const lacking = others.map((other) => unshared(words, wordsOf(other.text)));
  const invalid = new Set(output.invalid.flatMap(wordsOf).filter((word) => word.isWordLike).map((word) => word.segment));
  return words.flatMap((word, n) => [
    2 * lacking.filter((flags) => flags[n]).length > others.length && stretch(word, "differs"),
    output.duplicates && word.segment === words[n - 1]?.segment && stretch(word, "duplicate"),
    invalid.has(word.segment.split(/['’]/).pop()) && stretch(word, "invalid"),
  ]).filter(Boolean);
}

function highlighted(text, stretches) {
  const bounds = [...new Set([0, text.length, ...stretches.flatMap(([start, end]) => [start, end])])].sort((a, b) => a - b);
  return bounds.slice(1).map((end, n) => {
    const kinds = stretches.filter((own) => own[0] <= bounds[n] && end <= own[1]).map((own) => own[2]);
    const part = text.slice(bounds[n], end);
    return kinds.length ? element(kinds.includes("hit") ? "mark" : "span", kinds.join(" "), part) : part;
  });
}
