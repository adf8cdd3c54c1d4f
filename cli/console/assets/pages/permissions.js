// A path's mode, owner and ACL.

import { hdfs } from "../api.js";
import { toast } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { isInSnapshot } from "../paths.js";
import { card, field, form, hint, submitButton, textInput } from "../widgets.js";

const STICKY = 0o1000;
const RIGHTS = ["read", "write", "execute"];

export async function permissions({ view, path, status, signal, reload }) {
  const { entries } = (await hdfs("GET", "GETACLSTATUS", path, {}, signal)).AclStatus;
  const change = async (op, values, furtherOp) => {
    await hdfs("PUT", op, path, values);
    if (furtherOp) await hdfs("PUT", furtherOp, path);
    toast("good", "The change is saved.");
    reload();
  };
  const bits = parseInt(status.permission, 8);
  // With an ACL, the group's bits of the mode are the mask.
  const hasMask = entries.some((entry) => !entry.startsWith("default:"));
  const cards = [
    card("Mode", modeForm(bits, hasMask, change)),
    card("Owner", ownerForm(status, change)),
    card("Access control list", aclForm(bits, hasMask, entries, change)),
  ];
  fill(view, h("fieldset.columns", { disabled: isInSnapshot(path) }, cards));
}

function modeForm(bits, hasMask, change) {
  const octal = textInput("permission", bits.toString(8).padStart(3, "0"), { required: true, pattern: "[01]?[0-7]{3}" });
  const boxes = new Map();
  const box = (bit, label) => {
    boxes.set(bit, h("input", { type: "checkbox", checked: Boolean(bits & bit), "aria-label": label, onchange }));
    return boxes.get(bit);
  };
  function onchange() {
    const sum = [...boxes].reduce((total, [bit, { checked }]) => total + (checked ? bit : 0), 0);
    octal.value = sum.toString(8).padStart(3, "0");
  }
  octal.oninput = () => boxes.forEach((input, bit) => (input.checked = parseInt(octal.value, 8) & bit));
  const row = (who, place) =>
    h("tr", h("th", { scope: "row" }, who), RIGHTS.map((right, step) => h("td", box(0o400 >> (place * 3 + step), `${who} may ${right}`))));
  return form(
    (values) => change("SETPERMISSION", values),
    h("table.rights", h("tr", h("td"), RIGHTS.map((right) => h("th", right))), ["Owner", hasMask ? "Mask" : "Group", "Others"].map(row)),
    h("label.check", box(STICKY), "Sticky: only an entry's owner removes it"),
    field("In octal", octal),
    submitButton("Save the mode"),
  );
}

function ownerForm(status, change) {
  return form(
    (values) => change("SETOWNER", values),
    field("User", textInput("owner", status.owner, { required: true })),
    field("Group", textInput("group", status.group, { required: true })),
    hint("Only an administrator gives a path to another user."),
    submitButton("Save the owner"),
  );
}

function aclForm(bits, hasMask, entries, change) {
  const rights = (shift) => [..."rwx"].map((letter, place) => ((bits >> shift) & (4 >> place) ? letter : "-")).join("");
  const [defaults, named] = [true, false].map((wanted) => entries.filter((entry) => entry.startsWith("default:") === wanted));
  const whole = [`user::${rights(6)}`, ...named, `${hasMask ? "mask" : "group"}::${rights(3)}`, `other::${rights(0)}`, ...defaults];
  const save = ({ acl }) => {
    const lines = acl.split("\n").map((line) => line.trim()).filter(Boolean);
    // SETACL leaves the default entries alone if it is given none.
    const dropsDefaults = defaults.length && !lines.some((line) => line.startsWith("default:"));
    return change("SETACL", { aclspec: lines.join(",") }, dropsDefaults && "REMOVEDEFAULTACL");
  };
  return form(
    save,
    field("Entries, one on each line", h("textarea.mono", { name: "acl", rows: 7, spellcheck: "false", required: true }, whole.join("\n"))),
    hint("Such as ", h("code", "user:bob:r-x"), " or ", h("code", "default:group:etl:rwx"), "."),
    submitButton("Save the list"),
  );
}
