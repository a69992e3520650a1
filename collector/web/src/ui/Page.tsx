import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface SectionProps {
  subtitle?: ComponentChildren;
  /** At the right of the title. */
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, subtitle, actions, children }: SectionProps & { title: string }) {
  useEffect(() => {
    document.title = `${title} · fleetprof`;
  }, [title]);
  return (
    <div class="page">
      <div class="page-head">
        <h1>{title}</h1>
        <div class="subtitle">{subtitle}</div>
        <div class="row">{actions}</div>
      </div>
      {children}
    </div>
  );
}

/** `flush` lets a table or chart reach the edges. */
export function Card(props: SectionProps & { title?: string; flush?: boolean; class?: string }) {
  const { title, subtitle, actions, flush, children } = props;
  return (
    <section class={`card ${props.class ?? ""}`}>
      {(title || actions) && (
        <div class="card-head">
          {title && <h2>{title}</h2>}
          <div class="subtitle">{subtitle}</div>
          <div class="row">{actions}</div>
        </div>
      )}
      <div class={flush ? "card-flush" : "card-body"}>{children}</div>
    </section>
  );
}

/** A row of Fields and Buttons that wraps. */
export function Toolbar({ children }: { children: ComponentChildren }) {
  return <div class="toolbar">{children}</div>;
}
