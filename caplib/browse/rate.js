// Blind rating. A rater's choices are kept in the browser by each item's code, and saved as a CSV file.
{
  const PAUSE = 400; // milliseconds for which a new photo is shown before a choice counts
  const LAST_RATER = "caplib-rater";
  const items = new Map(content.rate.items.map(([code, place, ...captions]) => [code, { code, place, captions }]));
  const byRater = new Map(); // for each rater, a Map from an item's code to an alias or "tie", in the order of rating
  let rater = "";
  let item;
  let storageWorks = true;
  let changedSinceSave = false;

  function stored(action) {
    try {
      return action(localStorage);
    } catch {
      storageWorks = false;
      byId("unsaved").hidden = false;
      return null;
    }
  }

  const raterKey = () => `caplib-choices:${rater.normalize("NFKC").toLowerCase()}`;

  // Another tab may have changed the choices, so they are read again each time. Some may be for other pages.
  function readChoices() {
    const found = storageWorks && stored((store) => new Map(JSON.parse(store.getItem(raterKey()) ?? "[]")));
    byRater.set(raterKey(), found || byRater.get(raterKey()) || new Map());
    return byRater.get(raterKey());
  }

  function writeChoices(choices) {
    changedSinceSave = true;
    stored((store) => store.setItem(raterKey(), JSON.stringify([...choices])));
  }

  const ratedItems = (choices) => [...choices.keys()].filter((code) => items.has(code)).map((code) => items.get(code));

  // The side is a hash of the rater and the item: random between raters, and the same after a reload.
  function sides({ code, captions }) {
    let hash = 0x811c9dc5;
    for (const letter of raterKey() + code) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
    const [left, right] = captions.map(([alias, text]) => ({ alias, text }));
    return hash < 0 ? { left: right, right: left } : { left, right };
  }

  // Shows `wanted` if it has no rating, and otherwise the first item that has none.
  function show(wanted) {
    byId("sign-in").hidden = Boolean(rater);
    byId("rating").hidden = !rater;
    const choices = readChoices();
    const next = rater ? [wanted, ...items.values()].find((each) => each && !choices.has(each.code)) : undefined;
    const done = ratedItems(choices).length;
    const closing = items.size ? " Thank you! Now save the CSV." : " There are no differing captions to rate.";
    byId("progress").replaceChildren(element("bdi", {}, rater), `: ${done} of ${items.size} rated.${next ? "" : closing}`);
    byId("undo").disabled = byId("save").disabled = !done;
    byId("item").hidden = !next;
    if (next !== item) showItem(next);
  }

  // No choice counts until the photo has been seen, so a double tap or a second key press rates nothing.
  function showItem(next) {
    item = next;
    byId("choices").disabled = true;
    // A button that kept the focus would be pressed again by Enter or Space.
    byId("progress").focus({ preventScroll: true });
    if (!item) return;
    const image = element("img", { id: "rated-photo", alt: byId("rated-photo").alt });
    const allowChoice = () => image.isConnected && item && (byId("choices").disabled = false);
    image.addEventListener("load", () => setTimeout(allowChoice, PAUSE));
    byId("rated-photo").replaceWith(image);
    showPhoto(image, item.place);
    for (const [side, { text }] of Object.entries(sides(item))) {
      Object.assign(byId(side).lastElementChild, { textContent: text || "(no caption)", lang: content.rate.lang });
    }
    if (image.getBoundingClientRect().top < 0) byId("progress").scrollIntoView();
  }

  function choose(side) {
    if (byId("choices").disabled || !byId("choices").offsetParent) return;
    writeChoices(readChoices().set(item.code, side === "tie" ? side : sides(item)[side].alias));
    show();
  }

  function undo() {
    const choices = readChoices();
    const last = ratedItems(choices).at(-1);
    choices.delete(last?.code);
    writeChoices(choices);
    show(last);
  }

  // A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
  const cell = (text) => `"${text.replace(/^[=+\-@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`;

  function save() {
    const choices = readChoices();
    const rows = ratedItems(choices).map((each) => {
      const { left, right } = sides(each);
      const side = { [left.alias]: "left", [right.alias]: "right", tie: "tie" }[choices.get(each.code)];
      return [cell(rater), each.code, left.alias, right.alias, side].join(",");
    });
    const text = ["\ufeffrater,item,left,right,choice", ...rows, ""].join("\n");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    element("a", { href, download: `ratings-${rater.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-")}.csv` }).click();
    changedSinceSave = false;
    show(item);
  }

  // AZERTY keyboards need the key's code. Without Num Lock, the keypad's digits move the page and must not rate.
  function onKey(event) {
    if (event.repeat && event.target.matches("#blind button") && event.key === "Enter") event.preventDefault();
    const digit = event.code.startsWith("Digit") ? event.code.at(-1) : event.key;
    const side = { 1: "left", 2: "right", 3: "tie" }[digit];
    if (side && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) choose(side);
  }

  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    rater = byId("rater").value.trim().replace(/\s+/g, " ");
    stored((store) => store.setItem(LAST_RATER, rater));
    show();
  });
  byId("sign-out").addEventListener("click", () => {
    rater = byId("rater").value = "";
    show();
    byId("rater").focus();
  });
  for (const side of ["left", "right", "tie"]) {
    byId(side).addEventListener("click", (event) => event.detail < 2 && choose(side));
  }
  byId("undo").addEventListener("click", (event) => event.detail < 2 && undo());
  byId("save").addEventListener("click", save);
  addEventListener("keydown", onKey);
  for (const change of ["storage", "focus", "pageshow"]) addEventListener(change, () => show(item));
  addEventListener("beforeunload", (event) => changedSinceSave && !storageWorks && event.preventDefault());
  // The name is only offered, because the next person at this computer may be another rater.
  byId("rater").value = stored((store) => store.getItem(LAST_RATER)) ?? "";
}
