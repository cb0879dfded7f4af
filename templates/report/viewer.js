// Balls and sticks on a plain canvas, which needs no graphics card and prints as it is shown.
for (const viewer of document.querySelectorAll(".viewer")) {
  const models = JSON.parse(viewer.querySelector("script").textContent);
  const canvas = viewer.querySelector("canvas"), pen = canvas.getContext("2d");
  const list = viewer.querySelector("select");
  let turn = 0.35, tilt = 1.05, zoom = 1;

  const draw = () => {
    const model = models[list.selectedIndex];
    const reach = Math.max(...model.positions_A.map(point => Math.hypot(...point))) + 1;
    const scale = zoom * canvas.height / 2 / reach;
    const points = model.positions_A.map(([x, y, z]) => {
      const across = x * Math.cos(turn) - y * Math.sin(turn), away = x * Math.sin(turn) + y * Math.cos(turn);
      const up = away * Math.cos(tilt) + z * Math.sin(tilt), near = z * Math.cos(tilt) - away * Math.sin(tilt);
      return [canvas.width / 2 + scale * across, canvas.height / 2 - scale * up, near];
    });
    const radius = atom => 0.5 * model.kinds[model.kind_of[atom]].radius_A;
    const shapes = points.map(([x, y, near], atom) => [near, () => {
      const size = scale * radius(atom);
      const shade = pen.createRadialGradient(x - size / 3, y - size / 3, 0, x - size / 3, y - size / 3, size);
      shade.addColorStop(0, "#fff");
      shade.addColorStop(0.7, model.kinds[model.kind_of[atom]].colour);
      Object.assign(pen, { fillStyle: shade, strokeStyle: "#1c2430", lineWidth: 1.5 });
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }]);
    for (const [a, b] of model.bonds) {
      const length = Math.hypot(...model.positions_A[a].map((value, axis) => value - model.positions_A[b][axis]));
      const along = share => points[a].map((value, axis) => value + share * (points[b][axis] - value));
      const [from, to] = [along(radius(a) / length), along(1 - radius(b) / length)];
      shapes.push([(from[2] + to[2]) / 2, () => {
        Object.assign(pen, { strokeStyle: "#8b97a6", lineWidth: 0.13 * scale, lineCap: "round" });
        pen.beginPath();
        pen.moveTo(from[0], from[1]);
        pen.lineTo(to[0], to[1]);
        pen.stroke();
      }]);
    }
    pen.clearRect(0, 0, canvas.width, canvas.height);
    for (const [, paint] of shapes.sort((a, b) => a[0] - b[0])) paint();
  };

  const choose = () => {
    const model = models[list.selectedIndex];
    viewer.querySelector(".title").textContent = model.title;
    viewer.querySelector(".legend").replaceChildren(...model.kinds.flatMap(kind => {
      const dot = document.createElement("i");
      dot.style.background = kind.colour;
      return [dot, kind.name];
    }));
    draw();
  };

  list.addEventListener("change", choose);
  canvas.addEventListener("pointermove", event => {
    if (!event.buttons) return;
    turn += event.movementX / 120;
    tilt -= event.movementY / 120;
    draw();
  });
  canvas.addEventListener("wheel", event => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom = Math.min(5, Math.max(0.5, zoom * Math.exp(-event.deltaY / 500)));
    draw();
  });
  choose();
}
