// One image on screen: its pixels through a window, panned and zoomed.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  /** `onMove` is called whenever the image's place on screen has changed. */
  constructor(element, onMove) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.onMove = onMove;
    new ResizeObserver(() => this.layout && this.fit()).observe(element);
  }

  /** Resolves to false if another image was asked for meanwhile. */
  async load(url) {
    const asked = (this.asked = Symbol(url));
    this.layout = null;
    this.element.ariaBusy = "true";
    const response = await fetch(url);
    if (!response.ok) throw new Error((await response.json()).detail);
    const pixels = new Uint16Array(await response.arrayBuffer());
    if (asked !== this.asked) return false;
    this.pixels = pixels;
    this.layout = JSON.parse(response.headers.get("Pixel-Layout"));
    [this.canvas.width, this.canvas.height] = this.layout.sent;
    this.image = new ImageData(...this.layout.sent);
    this.element.querySelectorAll(".side").forEach((side, n) => {
      side.textContent = this.layout.sides?.[n] ?? "";
    });
    this.element.ariaBusy = "false";
    this.fit();
    return true;
  }

  get centre() {
    return [this.element.clientWidth / 2, this.element.clientHeight / 2];
  }

  /** Brightness and contrast run from -100 to 100; zero is the server's window. */
  window(brightness, contrast) {
    if (!this.layout) return;
    const [low, high] = this.layout.window;
    const width = (high - low) * 2 ** (-contrast / 30);
    const black = (low + high - width) / 2 - (brightness / 100) * (high - low);
    const greys = Uint32Array.from({ length: 65536 }, (_, value) => {
      const grey = Math.round(clamp((255 * (value - black)) / width, 0, 255));
      return 0xff000000 | (grey * 0x010101);
    });
    const { pixels } = this;
    const shown = new Uint32Array(this.image.data.buffer);
    for (let n = 0; n < shown.length; n++) shown[n] = greys[pixels[n]];
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  fit() {
    const [x, y] = this.centre;
    const half = Math.min(x, y);
    const box = new DOMMatrix().translate(x - half, y - half).scale(2 * half);
    this.zoomed = 1;
    this.#show(box.multiply(new DOMMatrix(this.layout.toBox)));
  }

  pan(dx, dy) {
    this.#show(new DOMMatrix().translate(dx, dy).multiply(this.matrix));
  }

  zoom(factor, [x, y] = this.centre) {
    const step = clamp(this.zoomed * factor, 0.1, 30) / this.zoomed;
    this.zoomed *= step;
    this.#show(new DOMMatrix().scale(step, step, 1, x, y).multiply(this.matrix));
  }

  pointer({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  toScreen([x, y]) {
    const point = this.matrix.transformPoint({ x, y });
    return [point.x, point.y];
  }

  /** Never outside the image. */
  toImage([x, y]) {
    const point = this.matrix.inverse().transformPoint({ x, y });
    const [columns, rows] = this.layout.size;
    return [clamp(point.x, 0, columns), clamp(point.y, 0, rows)].map((v) => +v.toFixed(3));
  }

  #show(matrix) {
    const { size, sent } = this.layout;
    this.matrix = matrix;
    this.canvas.style.transform = matrix.scale(size[0] / sent[0], size[1] / sent[1]);
    this.onMove();
  }
}
