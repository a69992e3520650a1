import type { ComponentChildren } from "preact";

import type { ApiError, Loaded } from "../api";
import { sentence } from "../format";
import { Button } from "./Button";
import { Icon, type IconName } from "./Icon";
import { ErrorNotice } from "./Notice";

export function Loading({ label = "Loading…" }: { label?: string }) {
  return (
    <div class="state loading" role="status" aria-busy="true">
      <span class="spinner" />
      {label}
    </div>
  );
}

interface EmptyProps {
  /** The cause. */
  title: string;
  /** The remedy. */
  children?: ComponentChildren;
  icon?: IconName;
  action?: ComponentChildren;
}

export function Empty({ title, children, icon = "empty", action }: EmptyProps) {
  return (
    <div class="state">
      <span class="state-icon">
        <Icon name={icon} size={20} />
      </span>
      <strong>{title}</strong>
      <div class="muted">{children}</div>
      {action}
    </div>
  );
}

export function ErrorState({ error, onRetry }: { error: ApiError; onRetry?: () => void }) {
  const refused = error.status === 403;
  const hint = error.hint ?? (refused ? "ask an admin for a token that may do this" : "");
  const retry = onRetry && !refused && (
    <Button icon="refresh" onClick={onRetry}>
      Retry
    </Button>
  );
  return (
    <div class="state-error" role="alert">
      <Empty title={sentence(error.message)} icon={refused ? "lock" : "warning"} action={retry}>
        {hint && sentence(hint)}
      </Empty>
    </div>
  );
}

interface AnswerProps<T> {
  of: Loaded<T>;
  children: (data: T) => ComponentChildren;
}

/** Draws a query: loading, its error, or its data, which stays and is marked while stale. */
export function Answer<T>({
  of: { data, error, loading, stale, retry },
  children,
}: AnswerProps<T>) {
  if (data === undefined) return error ? <ErrorState error={error} onRetry={retry} /> : <Loading />;
  return (
    <>
      <ErrorNotice error={error} onRetry={retry} stale />
      <div class={stale ? "answer stale" : "answer"} aria-busy={loading}>
        {children(data)}
      </div>
    </>
  );
}
