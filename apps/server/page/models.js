// The server's models: a name, or a menu if there are several.
import { listModels } from "./api.js";
import { byId, element } from "./dom.js";
import { shortName } from "./wording.js";

const menu = byId("model-menu");
let models = [];

/** Shows and gives the model of that name, or else the server's first. */
export function choose(wanted) {
  const model = models.find(({ id }) => id === wanted) ?? models[0];
  if (!model) return undefined;
  menu.value = byId("model").title = model.id;
  byId("model").textContent = shortName(model.id);
  return model;
}

/** Asked before each question, since the server may have been started again with other models. */
export async function refresh(key, signal) {
  models = await listModels(key, signal);
  const isDistinct = new Set(models.map(({ id }) => shortName(id))).size === models.length;
  const option = ({ id }) => element("option", { value: id }, isDistinct ? shortName(id) : id);
  menu.replaceChildren(...models.map(option));
  menu.hidden = models.length < 2;
  byId("model").hidden = !menu.hidden;
}
