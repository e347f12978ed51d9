// The list of chats. It stands at the side, or on a narrow screen opens over the page.
import { button, byId, element, onClick } from "./dom.js";

const panel = byId("chats");
let actions = null;
let doomed = null; // the chat that the user is asked about

const close = () => panel.matches(":popover-open") && panel.hidePopover();

function askToDelete(chat) {
  doomed = chat;
  byId("confirm-name").textContent = chat.title;
  byId("confirm").showModal();
}

function itemView(chat, isOpen, disabled) {
  const properties = { className: "title", dir: "auto", title: chat.title, disabled };
  const open = button({ ...properties, ariaCurrent: String(isOpen) }, chat.title, () => {
    close();
    actions.onOpen(chat);
  });
  const label = `Delete ${chat.title}`;
  const remove = button({ className: "delete", ariaLabel: label, title: "Delete", disabled }, "×", () =>
    askToDelete(chat),
  );
  return element("li", {}, open, remove);
}

export function show(chats, { openId, isBusy, isEmpty }) {
  byId("chat-list").replaceChildren(...chats.map((chat) => itemView(chat, chat.id === openId, isBusy)));
  byId("new-chat").disabled = isBusy || isEmpty;
  byId("export").hidden = isEmpty;
}

/** Takes {onNew, onOpen, onDelete}. */
export function start(given) {
  actions = given;
  onClick("new-chat", () => {
    close();
    actions.onNew();
  });
  onClick("keep-chat", () => byId("confirm").close());
  onClick("delete-chat", () => {
    byId("confirm").close();
    actions.onDelete(doomed);
  });
}
