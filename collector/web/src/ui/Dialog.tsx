import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

import { useAction } from "../api";
import { Button } from "./Button";
import { ErrorNotice } from "./Notice";

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  footer?: ComponentChildren;
  /** Called by Enter in a field, and by a submit button. */
  onSubmit?: () => void;
  children: ComponentChildren;
}

/** Modal for as long as it is drawn. */
export function Dialog({ title, onClose, wide, footer, onSubmit, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>(".dialog-body :is(input, select):enabled")?.focus();
    return () => dialog?.close(); // which gives the focus back
  }, []);
  const submit = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
    onSubmit?.();
  };
  return (
    <dialog
      ref={element}
      class={wide ? "wide" : undefined}
      aria-labelledby={titleId}
      onCancel={onClose}
    >
      <form onSubmit={submit}>
        <div class="dialog-head">
          <h2 id={titleId}>{title}</h2>
          <Button variant="quiet" icon="close" label="Close" onClick={onClose} />
        </div>
        <div class="dialog-body stack">{children}</div>
        {footer && <div class="dialog-foot">{footer}</div>}
      </form>
    </dialog>
  );
}

interface ConfirmProps extends Omit<DialogProps, "footer" | "onSubmit"> {
  /** The button's text: a verb. */
  confirm: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes when this succeeds, and shows the error when it does not. */
  onConfirm: () => Promise<unknown> | void;
}

/** A question or a form, with Cancel and one button that makes a change. */
export function Confirm({
  confirm,
  danger,
  disabled,
  onConfirm,
  children,
  ...dialog
}: ConfirmProps) {
  const action = useAction();
  const submit = async () => (await action.run(async () => onConfirm())) && dialog.onClose();
  const footer = (
    <>
      <Button onClick={dialog.onClose}>Cancel</Button>
      <Button
        type="submit"
        variant={danger ? "danger" : "primary"}
        busy={action.busy}
        disabled={disabled}
      >
        {confirm}
      </Button>
    </>
  );
  return (
    <Dialog {...dialog} footer={footer} onSubmit={submit}>
      {children}
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
