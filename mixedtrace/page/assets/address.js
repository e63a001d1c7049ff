// The reader's choices live in the address, after the #, so that links, reloading and Back all work.

class Address {
  constructor(onChange) {
    this.onChange = onChange;
    this.read();
    addEventListener("popstate", () => {
      this.read();
      onChange();
    });
  }

  read() {
    this.choices = new URLSearchParams(location.hash.slice(1));
    this.gesture = null;
  }

  get(key) {
    return this.choices.get(key);
  }

  // Null removes a choice. Changes in a row with the same `gesture`, such as typing, are one step for Back.
  set(changes, gesture = null) {
    const before = String(this.choices);
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) this.choices.delete(key);
      else this.choices.set(key, value);
    }
    if (String(this.choices) === before) return;
    this.onChange();
    const continues = gesture !== null && gesture === this.gesture;
    this.gesture = gesture;
    history[continues ? "replaceState" : "pushState"](null, "", `#${this.choices}`);
  }

  list(key) {
    return this.get(key)?.split(".").filter(Boolean) ?? [];
  }
}
