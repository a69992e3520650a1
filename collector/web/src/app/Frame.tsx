/** What surrounds every page: navigation, theme, account and the list of keys. */
import type { ComponentChildren } from "preact";
import { useErrorBoundary, useState } from "preact/hooks";

import { ApiError, useAction } from "../api";
import { useShortcuts } from "../keys";
import { overlays, pages } from "../pages";
import { href, navigate, useRoute } from "../route";
import { signOut, useSession } from "../session";
import { toggleTheme, useTheme } from "../theme";
import { Badge, Button, Empty, ErrorNotice, ErrorState, Icon, Notice, Page, Toasts } from "../ui";
import { KeyList } from "./KeyList";

/** A page that fails to draw leaves the navigation working. */
function Boundary({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary((caught) => console.error(caught));
  if (!error) return <>{children}</>;
  const hint = "if it happens again, report it with this page's address";
  const problem = new ApiError(`this page could not be drawn: ${error}`, 0, hint);
  return <ErrorState error={problem} onRetry={reset} />;
}

function NotFound() {
  return (
    <Page title="No such page">
      <Empty title="This link leads nowhere" action={<Button href={href("/")}>Go to Fleet</Button>}>
        Check that it was copied whole.
      </Empty>
    </Page>
  );
}

export function Frame() {
  const route = useRoute();
  const { name, role } = useSession();
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  const leaving = useAction();
  const [listingKeys, setListingKeys] = useState(false);
  const listed = pages.filter(({ title }) => title);
  const page = pages.find((entry) => entry.name === (route.segments[0] ?? pages[0].name));
  const Content = page?.component ?? NotFound;

  useShortcuts("Everywhere", [
    ...listed.map((entry) => ({
      key: `g ${entry.key}`,
      does: `Go to ${entry.title}`,
      run: () => navigate(`/${entry.name}`),
    })),
    { key: "t", does: "Switch between light and dark", run: toggleTheme },
    { key: "?", does: "List the keys", run: () => setListingKeys(true) },
  ]);

  return (
    <>
      <header class="top-bar">
        <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
          Skip to the page
        </button>
        <a class="brand" href={href("/")}>
          <img src="console/icon.svg" alt="" width={22} height={22} />
          fleetprof
        </a>
        <nav aria-label="Pages">
          {listed.map((entry) => (
            <a
              key={entry.name}
              href={href(`/${entry.name}`)}
              aria-current={entry.name === (page?.under ?? page?.name) ? "page" : undefined}
            >
              {entry.icon && <Icon name={entry.icon} />}
              {entry.title}
            </a>
          ))}
        </nav>
        <Button variant="quiet" icon="keyboard" label="Keys" onClick={() => setListingKeys(true)} />
        <Button
          variant="quiet"
          icon={otherTheme}
          label={`Use the ${otherTheme} theme`}
          onClick={toggleTheme}
        />
        <span class="account">
          <span class="clip">{name}</span>
          {name !== role && <Badge>{role}</Badge>}
        </span>
        <Button
          variant="quiet"
          icon="leave"
          label="Sign out"
          onClick={() => leaving.run(signOut)}
        />
      </header>
      <main tabIndex={-1}>
        <ErrorNotice error={leaving.error} />
        {route.newer && (
          <Notice tone="warning">
            A newer fleetprof made this link, so the view may differ from what its sender saw.
          </Notice>
        )}
        <Boundary key={page?.name}>
          <Content />
        </Boundary>
        {overlays.map((Overlay, index) => (
          <Overlay key={index} />
        ))}
        {listingKeys && <KeyList onClose={() => setListingKeys(false)} />}
        <Toasts />
      </main>
    </>
  );
}
