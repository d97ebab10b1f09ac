// Gradio runs this with `element`, the component, and `server`, the functions of page.py.
const part = (id) => element.querySelector(`#${id}`);
const results = [...element.querySelectorAll(".result")];
const emptyResult = results[0].innerHTML;
const megabytes = Number(part("caplib").dataset.megabytes);
const NO_ANSWER = "caplib did not answer. Check in the terminal that it is still running, and try again.";
let latest = 0; // counts the choices, so that a late answer about an earlier photo is dropped

function paragraph(kind, text) {
  return Object.assign(document.createElement("p"), { className: kind, textContent: text });
}

function showOnStage(shown) {
  for (const id of ["hint", "photo", "camera"]) part(id).hidden = id !== shown;
  part("usual-buttons").hidden = shown === "camera";
  part("camera-buttons").hidden = shown !== "camera";
}

// Forgets the last photo, and turns the camera off.
function clear(problem = "") {
  part("camera").srcObject?.getTracks().forEach((track) => track.stop());
  part("camera").srcObject = null;
  part("photo").removeAttribute("src");
  part("source").textContent = "";
  part("problem").textContent = problem;
  for (const result of results) result.innerHTML = emptyResult;
  showOnStage("hint");
  return ++latest;
}

async function ask(serverFunction, request) {
  try {
    return (await serverFunction(request)) ?? { error: NO_ANSWER };
  } catch {
    return { error: NO_ANSWER };
  }
}

async function describe(photo, source) {
  const choice = clear();
  for (const result of results) result.replaceChildren(paragraph("note waiting", "Writing a caption…"));
  const preview = await ask(server.preview, photo);
  if (choice !== latest) return;
  if (!preview.value) return clear(preview.error ?? NO_ANSWER);
  part("photo").src = preview.value;
  part("source").textContent = source;
  showOnStage("photo");
  for (const [model, result] of results.entries()) {
    const answer = await ask(server.caption, { ...photo, model });
    if (choice !== latest) return;
    if (answer.value) result.innerHTML = answer.value;
    else result.replaceChildren(paragraph("problem", answer.error ?? NO_ANSWER));
    if (model === 0) revealCaption(result);
  }
}

// On a narrow screen, the captions are below the photo and the samples.
function revealCaption(result) {
  result.firstElementChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function describeFile(file) {
  if (!file) return;
  if (file.size > megabytes * 1e6) {
    const size = Math.ceil(file.size / 1e6);
    return clear(`"${file.name}" has ${size} MB, and the limit is ${megabytes} MB. Save a smaller copy.`);
  }
  const choice = clear();
  const reader = new FileReader();
  reader.onload = () => {
    const content = reader.result.split(",")[1] ?? "";
    if (choice === latest) describe({ name: file.name, content }, file.name);
  };
  reader.onerror = () => clear(`The browser cannot open "${file.name}". Choose a photo's file.`);
  reader.readAsDataURL(file);
}

async function startCamera() {
  const choice = clear();
  try {
    const video = { facingMode: "environment", width: { ideal: 1280 } };
    const stream = await navigator.mediaDevices.getUserMedia({ video });
    if (choice !== latest) return stream.getTracks().forEach((track) => track.stop());
    part("camera").srcObject = stream;
  } catch {
    if (choice === latest) clear("The camera did not start. Allow this page to use it, or upload a photo.");
  }
}

function takePhoto() {
  const { videoWidth: width, videoHeight: height } = part("camera");
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(part("camera"), 0, 0);
  describe({ name: "camera", content: canvas.toDataURL("image/png").split(",")[1] }, "From the camera");
}

part("upload").onclick = () => part("file").click();
part("file").onchange = ({ target }) => {
  describeFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
part("start-camera").onclick = startCamera;
part("camera").onloadeddata = () => {
  showOnStage("camera");
  part("take").focus();
};
part("take").onclick = takePhoto;
part("cancel").onclick = () => clear();
for (const button of part("samples").children) {
  button.onclick = () => describe({ sample: button.dataset.sample }, button.dataset.credit);
}
document.addEventListener("paste", (event) => describeFile(event.clipboardData.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  describeFile(event.dataTransfer.files[0]);
});
