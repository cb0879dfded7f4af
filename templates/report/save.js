// Each figure is saved from the picture that the page shows, so the page holds it once.
const save = (name, href) => Object.assign(document.createElement("a"), { download: name, href }).click();

for (const plot of document.querySelectorAll(".plot")) {
  const image = plot.querySelector("img");
  plot.querySelector(".svg").href = image.src;
  plot.querySelector(".png").addEventListener("click", () => {
    const scale = 600 / 96; // journals ask for 600 dots to the inch
    const canvas = document.createElement("canvas");
    Object.assign(canvas, { width: scale * image.naturalWidth, height: scale * image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob(blob => save(`${plot.id}.png`, URL.createObjectURL(blob)));
  });
}
