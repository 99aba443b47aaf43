// The reader's draft, its history, and the server's answers to it. All values are the server's.

export async function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) }).catch(
    () => Promise.reject(new Error("The node does not answer. Your marks are still here.")),
  );
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** `marks` is never changed in place, so that a state is told from another by its identity. */
export class Draft {
  history = [];
  preview = { lines: [], html: "", problem: null, is_changed: false };
  #previewed = null;
  #asking = false;

  constructor(desk, onChange) {
    this.desk = desk;
    this.marks = desk.draft;
    this.onChange = onChange;
  }

  /** Whether `preview` is of the marks as they are now. */
  get isMeasured() {
    return this.#previewed === this.marks;
  }

  /** With `remember`, this begins a step that can be undone. */
  change(parts, remember = true) {
    if (remember) this.history.push(this.marks);
    this.marks = { ...this.marks, ...parts };
    this.measure();
  }

  undo() {
    if (this.history.length) this.change(this.history.pop(), false);
  }

  /** A change that takes geometry: `shift` or `clicks`. */
  async ask(move) {
    const from = this.marks;
    const { draft } = await this.#send(move);
    if (from === this.marks) this.change(draft);
  }

  /** One request at a time, and then another if the marks moved meanwhile. */
  async measure() {
    this.onChange();
    if (this.#asking) return;
    this.#asking = true;
    while (!this.isMeasured) {
      const { marks } = this;
      const unanswered = ({ message }) => ({ lines: [], problem: message, is_changed: true });
      this.preview = await this.#send({}).catch(unanswered);
      this.#previewed = marks;
      this.onChange();
    }
    this.#asking = false;
  }

  #send(move) {
    const { study, run } = this.desk;
    return post(`/studies/${study}/review/preview`, { run_id: run, draft: this.marks, ...move });
  }
}
