// The 3D view. 3Dmol.js draws, and follows the mouse and touch; this adds the repeats, the numbers and the keys.
const { Vector3, Quaternion } = $3Dmol;
const MARGIN_A = 5; // of the neighbouring cells, around the one that was calculated
const VACANCY_A = 0.65;
const vector = point => new Vector3(...point);
const scaled = (point, factor) => vector(point).multiplyScalar(factor);
const inCell = (model, amounts) => amounts.reduce((sum, n, axis) => sum.add(scaled(model.cell_A[axis], n)), new Vector3());
const product = lists => lists.reduce((heads, list) => heads.flatMap(head => list.map(last => [...head, last])), [[]]);
const paler = colour => colour.replace(/\w\w/g, hex => Math.round(0.45 * parseInt(hex, 16) + 140).toString(16));

// The atoms as 3Dmol.js takes them: the cell's own, then their images within the margin.
function atomsOf(model, withRepeats, withFar) {
  const across = model.cell_A.map((own, axis) => {
    const normal = new Vector3().crossVectors(vector(model.cell_A[(axis + 1) % 3]), vector(model.cell_A[(axis + 2) % 3]));
    return { normal: normal.normalize(), width: Math.abs(normal.dot(vector(own))) };
  });
  const steps = across.map(({ width }, axis) => {
    const most = withRepeats && model.repeats[axis] ? Math.ceil(MARGIN_A / width) : 0;
    return Array.from({ length: 2 * most + 1 }, (_, step) => step - most);
  });
  const solid = model.repeats.every(Boolean);
  const near = point => withFar || model.near_A === null || (solid ? point.length() : -point.z) < model.near_A;
  const within = point => across.every(({ normal, width }, axis) => !model.repeats[axis] || Math.abs(normal.dot(point)) < width / 2 + MARGIN_A);
  const atoms = new Map();
  for (const shift of product(steps)) {
    model.positions_A.forEach((position, number) => {
      const point = inCell(model, shift).add(vector(position)), own = !shift.some(Boolean);
      if (!near(point) || !(own || within(point))) return;
      const kind = model.kinds[model.kind_of[number]];
      const color = own ? kind.colour : paler(kind.colour);
      // Within a solid, small spheres leave the site and the marked atoms in view.
      const radius = kind.radius_A * (solid && !kind.marked && point.length() > 0.1 ? 0.55 : 1);
      const style = { sphere: { radius, color }, stick: { radius: 0.11, color } };
      atoms.set(`${number} ${shift}`, { ...point, elem: kind.symbol, index: atoms.size, bonds: [], bondOrder: [], style, number, own });
    });
  }
  for (const shift of product(steps)) {
    for (const [first, second, ...by] of [...model.bonds, ...model.bonds_to_repeats]) {
      const ends = [atoms.get(`${first} ${shift}`), atoms.get(`${second} ${shift.map((n, axis) => n + (by[axis] ?? 0))}`)];
      if (!ends.every(Boolean)) continue;
      ends.forEach((end, at) => { end.bonds.push(ends[1 - at].index); end.bondOrder.push(1) });
    }
  }
  return [...atoms.values()];
}

// The edges of the cell: a slab's lie in the plane of the site.
function edgesOf(model) {
  const corners = product(model.repeats.map(repeats => (repeats ? [-0.5, 0.5] : [0])));
  return corners.flatMap(corner => corner.flatMap((n, axis) => (n < 0 ? [[corner, corner.with(axis, 0.5)]] : [])));
}

for (const box of document.querySelectorAll(".viewer")) {
  const models = JSON.parse(box.querySelector("script").textContent);
  const [list, stage, overlay, numbers, repeats, far] =
    ["select", ".stage", ".numbers", "[name=numbers]", "[name=repeats]", "[name=far]"].map(selector => box.querySelector(selector));
  const chosen = () => models[Math.max(list.selectedIndex, 0)];
  let viewer, drawn, atoms = [];

  // 3Dmol.js sets the zoom by the camera's distance, at which it sees 20° to each side.
  const halfWidth_A = view => (viewer.CAMERA_Z - view[3]) * Math.tan(Math.PI / 9);

  // `tilt` is in degrees from the top.
  const look = (tilt = chosen().repeats.some(Boolean) ? 40 : 65) => {
    const model = chosen(), periodic = model.repeats.some(Boolean);
    const points = periodic ? edgesOf(model).flat().map(corner => inCell(model, corner)) : model.positions_A.map(vector);
    const reach_A = (model.repeats.every(Boolean) ? model.near_A : Math.max(4, ...points.map(point => point.length()))) + 1;
    const wanted_A = reach_A * Math.max(1, stage.clientWidth / stage.clientHeight);
    const half = -tilt * Math.PI / 360;
    viewer.setView([0, 0, 0, viewer.CAMERA_Z - wanted_A / Math.tan(Math.PI / 9), Math.sin(half), 0, 0, Math.cos(half)]);
  };

  // 3Dmol.js's own labels show through the atoms in front of them.
  const writeNumbers = () => {
    const view = viewer.getView(), turn = new Quaternion(...view.slice(4, 8)).conjugate();
    const scale = stage.clientWidth / 2 / halfWidth_A(view);
    const balls = [
      ...atoms.map(({ x, y, z, style }) => [[x, y, z], style.sphere.radius]),
      ...chosen().vacancies_A.map(place => [place, VACANCY_A]),
    ].map(([place, radius]) => ({ ...vector(place).add(vector(view)).applyQuaternion(turn), radius }));
    const hidden = ball => balls.some(other => other.z > ball.z && Math.hypot(other.x - ball.x, other.y - ball.y) < other.radius + 0.15);
    overlay.replaceChildren(...atoms.flatMap((atom, at) => {
      if (!numbers.checked || !atom.own || hidden(balls[at])) return [];
      const label = Object.assign(document.createElement("span"), { textContent: atom.number });
      label.style.translate = `${scale * balls[at].x}px ${-scale * balls[at].y}px`;
      return [label];
    }));
  };

  const draw = () => {
    const model = chosen();
    atoms = atomsOf(model, repeats.checked, far.checked);
    viewer.removeAllModels().removeAllShapes();
    viewer.addModel().addAtoms(atoms);
    for (const [start, end] of edgesOf(model)) {
      viewer.addCylinder({ start: inCell(model, start), end: inCell(model, end), radius: 0.015, color: "#1c2430" });
    }
    for (const place of model.vacancies_A) viewer.addSphere({ center: vector(place), radius: VACANCY_A, color: model.vacancy_colour });
    viewer.setSlab(-200, 200);
    viewer.render();
  };

  const choose = () => {
    const model = chosen();
    box.querySelector(".title").textContent = model.title;
    const vacancy = model.vacancies_A.length ? [{ name: "vacancy", colour: model.vacancy_colour }] : [];
    box.querySelector(".legend").replaceChildren(...[...model.kinds, ...vacancy].flatMap(kind => {
      const dot = document.createElement("i");
      dot.style.background = kind.colour;
      return [dot, kind.name];
    }));
    repeats.parentElement.hidden = !model.repeats.some(Boolean);
    far.parentElement.hidden = model.near_A === null;
    if (!viewer || drawn === model) return;
    drawn = model;
    viewer.removeAllModels();
    look();
    draw();
  };

  const start = () => {
    if (viewer || stage.hidden) return;
    try {
      viewer = $3Dmol.createViewer(stage, { orthographic: true, disableFog: true, backgroundColor: "white", lowerZoomLimit: 5 });
    } catch {
      for (const part of box.querySelectorAll(".stage, .controls, .legend, figcaption, .warning")) part.hidden = !part.hidden;
      return;
    }
    viewer.setViewStyle({ style: "outline", color: "#1c2430", width: 0.03 });
    viewer.setViewChangeCallback(writeNumbers);
    choose();
  };

  const keys = {
    ArrowLeft: () => viewer.rotate(-15, "z"),
    ArrowRight: () => viewer.rotate(15, "z"),
    ArrowUp: () => viewer.rotate(-15, "vx"),
    ArrowDown: () => viewer.rotate(15, "vx"),
    "+": () => viewer.zoom(1.25),
    "=": () => viewer.zoom(1.25),
    "-": () => viewer.zoom(0.8),
    Home: () => look(),
  };
  stage.addEventListener("keydown", event => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  stage.addEventListener("pointerdown", () => stage.focus({ preventScroll: true }));
  // The wheel alone scrolls the page.
  stage.addEventListener("wheel", event => event.ctrlKey || event.stopPropagation(), { capture: true, passive: true });
  for (const button of box.querySelectorAll("[data-tilt]")) button.addEventListener("click", () => look(button.dataset.tilt));
  box.querySelector(".png").addEventListener("click", () => save(`${chosen().name}.png`, viewer.pngURI()));
  numbers.addEventListener("change", () => viewer && writeNumbers());
  for (const option of [repeats, far]) option.addEventListener("change", () => viewer && draw());
  list.addEventListener("change", choose);
  // After Back the browser restores the choice only once the scripts have run.
  addEventListener("pageshow", choose);
  // WebGL is slow to start without a graphics card, so it waits until the view is wanted.
  new IntersectionObserver(entries => entries.some(entry => entry.isIntersecting) && start()).observe(stage);
  box.addEventListener("focusin", start);
  addEventListener("beforeprint", start);
}
