import type { ComponentChildren } from "preact";

import type { ApiError } from "../api";
import { sentence } from "../format";
import { Button } from "./Button";
import { Icon } from "./Icon";
import type { Tone } from "./Marks";

interface NoticeProps {
  tone?: Tone;
  action?: ComponentChildren;
  children: ComponentChildren;
}

export function Notice({ tone = "info", action, children }: NoticeProps) {
  const icon =
    tone === "good" ? "check" : tone === "info" || tone === "neutral" ? "info" : "warning";
  return (
    <div class={`notice tone-${tone}`} role={tone === "danger" ? "alert" : "note"}>
      <Icon name={icon} />
      <div class="grow">{children}</div>
      {action}
    </div>
  );
}

/** A report's `warnings`. */
export function Warnings({ warnings }: { warnings: readonly string[] | undefined }) {
  if (!warnings?.length) return null;
  return (
    <Notice tone="warning">
      {warnings.map((warning, index) => (
        <p key={index}>{sentence(warning)}</p>
      ))}
    </Notice>
  );
}

interface ErrorNoticeProps {
  error: ApiError | undefined;
  onRetry?: () => void;
  /** Says that what is on screen is an earlier answer. */
  stale?: boolean;
}

export function ErrorNotice({ error, onRetry, stale }: ErrorNoticeProps) {
  if (!error) return null;
  const retry = onRetry && (
    <Button small icon="refresh" onClick={onRetry}>
      Retry
    </Button>
  );
  return (
    <Notice tone="danger" action={retry}>
      <strong>{sentence(error.message)}</strong> {error.hint && sentence(error.hint)}
      {stale && " What is shown is stale."}
    </Notice>
  );
}
