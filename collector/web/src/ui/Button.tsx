import type { ComponentChildren } from "preact";

import { Icon, type IconName } from "./Icon";
import { lastingToast, toast } from "./Toasts";

export interface ButtonProps {
  children?: ComponentChildren;
  variant?: "primary" | "danger" | "quiet";
  small?: boolean;
  icon?: IconName;
  /** Names a button that has only an icon. */
  label?: string;
  title?: string;
  type?: "button" | "submit";
  /** Makes it a link. */
  href?: string;
  download?: boolean;
  disabled?: boolean;
  busy?: boolean;
  onClick?: (event: MouseEvent) => void;
}

export function Button(props: ButtonProps) {
  const { children, variant, icon, label, href, busy, disabled } = props;
  const shared = {
    class: ["button", variant, props.small && "small", !children && "square"]
      .filter(Boolean)
      .join(" "),
    "aria-label": label,
    title: props.title ?? label,
    onClick: props.onClick,
    children: [busy ? <span class="spinner" /> : icon && <Icon name={icon} />, children],
  };
  if (href && !disabled)
    return <a {...shared} href={href} download={props.download ? "" : undefined} />;
  return <button {...shared} type={props.type ?? "button"} disabled={disabled || busy} />;
}

export async function copyText(text: string) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    lastingToast("The browser refused to copy; select the text instead");
  }
}
