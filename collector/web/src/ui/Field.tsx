import type { ComponentChildren, JSX, Ref } from "preact";

interface FieldProps {
  label: string;
  hint?: ComponentChildren;
  error?: string;
  /** Takes the spare width of a row. */
  grow?: boolean;
  children: ComponentChildren;
}

/** Labels the one control in it. */
export function Field({ label, hint, error, grow, children }: FieldProps) {
  return (
    <div class={grow ? "field grow" : "field"}>
      <label>
        <span class="field-label">{label}</span>
        {children}
      </label>
      {error ? (
        <span class="field-error" role="alert">
          {error}
        </span>
      ) : (
        hint && <span class="field-hint">{hint}</span>
      )}
    </div>
  );
}

type InputProps = Omit<JSX.IntrinsicElements["input"], "ref"> & {
  onValue?: (value: string) => void;
  mono?: boolean;
  inputRef?: Ref<HTMLInputElement>;
};

export function Input({ onValue, mono, inputRef, class: extra, ...rest }: InputProps) {
  return (
    <input
      ref={inputRef}
      class={["input", mono && "mono", extra].filter(Boolean).join(" ")}
      autocomplete="off"
      spellcheck={false}
      onInput={(event) => onValue?.(event.currentTarget.value)}
      {...(rest as JSX.IntrinsicElements["input"])}
    />
  );
}

export type Choice<T extends string> = T | { value: T; label: string };

const spelledOut = <T extends string>(choice: Choice<T>) =>
  typeof choice === "string" ? { value: choice, label: choice as string } : choice;

export interface ChoiceProps<T extends string> {
  value: T;
  options: readonly Choice<T>[];
  onValue: (value: T) => void;
  /** Needed outside a Field. */
  label?: string;
  disabled?: boolean;
}

export function Select<T extends string>({
  value,
  options,
  onValue,
  label,
  disabled,
}: ChoiceProps<T>) {
  return (
    <select
      class="input"
      value={value}
      aria-label={label}
      disabled={disabled}
      onChange={(event) => onValue(event.currentTarget.value as T)}
    >
      {options.map(spelledOut).map((option) => (
        <option key={option.value} value={option.value}>
          {option.label}
        </option>
      ))}
    </select>
  );
}

/** A few choices, side by side. */
export function Segmented<T extends string>({
  value,
  options,
  onValue,
  label,
  disabled,
}: ChoiceProps<T>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map(spelledOut).map((option) => (
        <button
          key={option.value}
          type="button"
          disabled={disabled}
          aria-pressed={option.value === value}
          onClick={() => onValue(option.value)}
        >
          {option.label}
        </button>
      ))}
    </div>
  );
}

interface CheckboxProps {
  label: ComponentChildren;
  checked: boolean;
  onValue: (checked: boolean) => void;
  disabled?: boolean;
}

export function Checkbox({ label, onValue, ...state }: CheckboxProps) {
  return (
    <label class="checkbox">
      <input
        type="checkbox"
        {...state}
        onChange={(event) => onValue(event.currentTarget.checked)}
      />
      <span>{label}</span>
    </label>
  );
}
