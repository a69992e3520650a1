/** A selector, with the names and values of labels offered as it is typed. */
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { apiPath, get, getAll, useLoad } from "../api";
import { type Labels, quoteValue } from "../selector";
import { Input } from "./Field";

interface SelectorInputProps {
  value: string;
  /** On Enter, on choosing a value, and on leaving the field with a change. */
  onValue: (selector: string) => void;
  /** Whose labels to offer: those of stored captures, or of running processes. */
  from?: "captures" | "processes";
  /** Needed outside a Field. */
  label?: string;
  placeholder?: string;
  required?: boolean;
  id?: string;
}

const MAX_OFFERS = 50;
const LAST_MATCHER = /(?:^|[{,])\s*([\w.]*)\s*(?:(=~|!~|!=|=)\s*("?[^",{}]*))?$/;

/** What is being typed at the end of `text`: a label's name, or a value of `label`. */
function wordAtEnd(text: string): { label?: string; word: string } | null {
  const [found, name, operator, value] = LAST_MATCHER.exec(text) ?? [];
  if (found === undefined) return null;
  return operator ? { label: name, word: value } : { word: name };
}

async function storedWords(label: string | undefined, signal: AbortSignal): Promise<string[]> {
  type Listed = { labels?: { name: string }[]; values?: { value: string }[] };
  const { labels, values } = await get<Listed>(
    label ? apiPath`/labels/${label}` : "/labels",
    {},
    signal,
  );
  return labels?.map(({ name }) => name) ?? values?.map(({ value }) => value) ?? [];
}

async function runningWords(label: string | undefined, signal: AbortSignal): Promise<string[]> {
  const processes = await getAll<{ labels: Labels }>("/processes", "processes", {}, signal);
  const words = processes.flatMap(({ labels }) =>
    label ? (labels[label] ?? []) : Object.keys(labels),
  );
  return [...new Set(words)].sort();
}

export function SelectorInput({
  value,
  onValue,
  from = "captures",
  label,
  ...rest
}: SelectorInputProps) {
  const [text, setText] = useState(value);
  const [caret, setCaret] = useState<number | null>(null); // null while nothing is offered
  const [active, setActive] = useState(-1);
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  useLayoutEffect(() => setText(value), [value]);

  const typed = caret === null ? null : wordAtEnd(text.slice(0, caret));
  const known = useLoad(typed && `${from} ${typed.label ?? ""}`, (signal) =>
    (from === "captures" ? storedWords : runningWords)(typed?.label, signal),
  );
  const part = typed?.word.replace(/^"/, "").toLowerCase() ?? "";
  const words = known.stale ? [] : (known.data ?? []);
  const offers = words.filter((word) => word.toLowerCase().includes(part)).slice(0, MAX_OFFERS);
  useLayoutEffect(() => {
    document.getElementById(`${listId}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);

  const offerAt = (position: number | null) => {
    setCaret(position);
    setActive(-1);
  };
  const commit = (selector: string) => {
    offerAt(null);
    if (selector.trim() !== value) onValue(selector.trim());
  };
  const accept = (word: string) => {
    if (!typed || caret === null || !input.current) return;
    const head =
      text.slice(0, caret - typed.word.length) + (typed.label ? quoteValue(word) : `${word}=`);
    const whole = head + text.slice(caret).replace(typed.label ? /^[^,}]*/ : /^[\w.]*=?/, "");
    input.current.value = whole;
    input.current.setSelectionRange(head.length, head.length);
    setText(whole);
    if (typed.label) commit(whole);
    else offerAt(head.length);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const chosen = offers[active];
    if (event.key === "Enter" && chosen === undefined) return commit(text);
    if (event.key === "Enter" || (event.key === "Tab" && chosen !== undefined)) accept(chosen);
    else if (event.key === "ArrowDown" && caret === null)
      offerAt(input.current?.selectionStart ?? 0);
    else if (event.key === "ArrowDown") setActive(Math.min(active + 1, offers.length - 1));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, -1));
    else if (event.key === "Escape" && offers.length) offerAt(null);
    else return;
    event.preventDefault();
  };

  return (
    <div class="completing">
      <Input
        placeholder="service=orders,host=~web-.*"
        {...rest}
        mono
        inputRef={input}
        value={text}
        role="combobox"
        aria-label={label}
        aria-autocomplete="list"
        aria-expanded={offers.length > 0}
        aria-controls={listId}
        aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
        onValue={(next) => {
          setText(next);
          offerAt(input.current?.selectionStart ?? next.length);
        }}
        onClick={() => offerAt(input.current?.selectionStart ?? 0)}
        onBlur={() => commit(text)}
        onKeyDown={onKeyDown}
      />
      <ul
        id={listId}
        class="menu"
        role="listbox"
        aria-label="Completions"
        hidden={!offers.length}
        onMouseDown={(event) => event.preventDefault()}
        onClick={(event) => event.preventDefault()}
      >
        {offers.map((word, index) => (
          <li
            key={word}
            id={`${listId}-${index}`}
            role="option"
            aria-selected={index === active}
            onClick={() => accept(word)}
          >
            {word}
          </li>
        ))}
      </ul>
    </div>
  );
}
