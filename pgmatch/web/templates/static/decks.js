// A deck holds a few cards, so the next one shows at once while the answer is saved behind it.

const PAUSE = 1000; // milliseconds without answers after a card has been replaced under the reader's eyes
const pageId = crypto.randomUUID();
const keyOf = (card) => JSON.stringify(card.pair);

class Deck {
  cards = []; // the first is on show
  passed = new Map(); // answered or skipped, by key
  blank = "Choosing pairs…";
  paused = false;
  fetching = false;
  fetchAgain = false;

  constructor(name, view, element, whenDone) {
    Object.assign(this, { name, view, element, whenDone });
  }

  get ready() {
    return this.cards.length > 0 && !this.paused && !undoing;
  }

  draw() {
    const [card] = this.cards;
    if (card?.html !== this.drawn) {
      this.drawn = card?.html;
      this.element.dataset.pair = card ? keyOf(card) : "";
      this.element.innerHTML = card?.html ?? "";
      if (view === this.view) document.querySelector("main").scrollTo(0, 0);
    }
    const blank = $(`${this.element.id}-blank`);
    blank.textContent = this.blank;
    blank.hidden = Boolean(card) || !this.blank;
  }

  // Renews this page's claim on its cards, and brings those behind the one on show up to date.
  async refill() {
    this.fetchAgain = this.fetching;
    if (this.fetching) return;
    this.fetching = true;
    try {
      const known = new Map(this.cards.map((card) => [keyOf(card), card]));
      const held = this.cards.map((card) => [...card.pair, card.version]);
      const passed = [...this.passed.values()].map((card) => card.pair);
      const hand = await ask("questions", { deck: this.name, page: pageId, held, passed });
      const kept = this.cards.filter((card, at) => at === 0 || !known.has(keyOf(card)));
      const isNew = (card) => !this.passed.has(keyOf(card)) && !kept.some((each) => keyOf(each) === keyOf(card));
      this.cards = [...kept, ...hand.cards.filter(isNew).map((card) => ({ ...known.get(keyOf(card)), ...card }))];
      if (hand.with_others) this.blank = "The remaining pairs are open on another reviewer’s page.";
      else this.blank = hand.cards.length ? "Choosing pairs…" : this.whenDone(this.skipped());
      tell(this, null);
    } catch (error) {
      tell(this, error.message);
    }
    this.fetching = false;
    draw();
    if (this.fetchAgain) this.refill();
  }

  skipped() {
    return [...this.passed.values()].filter((card) => card.skipped).length;
  }

  putBack(card, place) {
    this.passed.delete(keyOf(card));
    this.cards = this.cards.filter((other) => keyOf(other) !== keyOf(card));
    this.cards.splice(place, 0, card);
  }

  // A refused card comes back at once, as it is now. An answer that was lost is asked again after the card on show.
  failed(card, refusal) {
    if (!refusal) return this.putBack(card, 1);
    this.passed.delete(keyOf(card));
    if (!refusal.cards.length) return;
    this.putBack(refusal.cards[0], 0);
    this.paused = true;
    setTimeout(() => {
      this.paused = false;
      draw();
    }, PAUSE);
  }

  answer(word) {
    const card = this.cards.shift();
    const skipped = word === "skipped";
    this.passed.set(keyOf(card), { ...card, skipped });
    const step = {
      subject: keyOf(card),
      text: `${word}: ${card.pair[1]} and ${card.pair[3]}`,
      view: this.view,
      failed: (refusal) => this.failed(card, refusal),
      undone: () => this.putBack(card, 0),
    };
    if (skipped) {
      steps.push(step);
      tell(step.subject, null);
      this.refill();
    } else {
      take(step, "answer", { deck: this.name, pair: card.pair, version: card.version, same: word === "same" });
    }
    draw();
  }

  restart() {
    this.cards = [];
    this.passed.clear();
  }
}

const butSkipped = (count) => (count ? ` but the ${count} that you skipped, which a reload brings back` : "");
const decks = {
  pairs: new Deck(
    "unsure",
    "pairs",
    $("card"),
    (skipped) =>
      `No unsure pair is left${butSkipped(skipped)}. Retrain to learn from your decisions, or look through the` +
      " weakest entities. New pairs will appear here.",
  ),
  audit: new Deck("audit", "audit", $("audit-card"), (skipped) =>
    skipped ? `No pair is left${butSkipped(skipped)}.` : "",
  ),
};
