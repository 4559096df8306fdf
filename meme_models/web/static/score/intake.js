// The ways a meme comes in: the file picker, a drop of files or folders, a paste, an example.

import { contentOf, request } from "../shared/http.js";

// What systems leave in folders.
const LITTER = /^(\.|__MACOSX$|thumbs\.db$|desktop\.ini$)/i;

const named = (files) => [...files].map((file) => ({ name: file.name, file }));

/** The files in a dropped folder and in those within it, named by their paths. */
async function filesUnder(entry) {
  if (entry.isFile)
    return [{ name: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const found = [];
  // Each read gives at most a hundred.
  for (;;) {
    const entries = await new Promise(reader.readEntries.bind(reader));
    if (!entries.length) return found;
    for (const inner of entries) if (!LITTER.test(inner.name)) found.push(...(await filesUnder(inner)));
  }
}

async function dropped(items) {
  const each = [...items].filter((item) => item.kind === "file");
  const found = each.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry) : named([item.getAsFile()]);
  });
  return (await Promise.all(found)).flat();
}

export function wireIntake(root, picker, take, complain) {
  const showing = () => root.offsetParent !== null;

  picker.addEventListener("change", () => {
    if (picker.files.length) take(named(picker.files));
    picker.value = "";
  });

  document.addEventListener("paste", (event) => {
    if (!showing() || !event.clipboardData?.files.length) return;
    event.preventDefault();
    take(named(event.clipboardData.files));
  });

  // The whole window takes a drop: a near miss would otherwise open the file in place of the page.
  const isForUs = (event) =>
    showing() && (event.dataTransfer.types.includes("Files") || !event.target.closest?.("textarea"));
  document.addEventListener("dragover", (event) => {
    if (!isForUs(event)) return;
    event.preventDefault();
    root.classList.add("mm-dragging");
  });
  document.addEventListener("dragleave", () => root.classList.remove("mm-dragging"));
  document.addEventListener("drop", (event) => {
    if (!isForUs(event)) return;
    event.preventDefault();
    root.classList.remove("mm-dragging");
    if (event.dataTransfer?.files.length) take(dropped(event.dataTransfer.items));
    else complain("That is a link or text. Save or copy the picture itself, then drop or paste it.");
  });

  for (const button of root.querySelectorAll("[data-example]")) {
    const name = button.dataset.example;
    button.addEventListener("click", () =>
      request(button.dataset.from + name)
        .then(contentOf)
        .then(
          (content) => take([{ name, file: content, example: true }]),
          () => complain("The example could not be fetched. Check the connection."),
        ),
    );
  }
}
