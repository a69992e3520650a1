import { sentence } from "../../format";
import { href, push, replace, useRoute } from "../../route";
import { Badge, Button, Card, Empty, Segmented } from "../../ui";
import type { Kind, Preset } from "./model";

interface Offer {
  name: string;
  title: string;
  text: string;
  /** What a preset records. */
  kind?: string;
  pauses?: boolean;
}

const WAYS = [
  { value: "symptom", label: "By symptom" },
  { value: "kind", label: "By kind" },
  { value: "preset", label: "Saved presets" },
];

export function KindChooser({
  kinds,
  presets,
  value,
}: {
  kinds: Kind[];
  presets: Preset[];
  value: string;
}) {
  const { params } = useRoute();
  const offerOf = ({ name, kind, description, built_in }: Preset): Offer => {
    // A built-in description begins with its symptom.
    const [symptom, ...rest] = (description ?? "").split(". ");
    const pauses = kinds.find((known) => known.name === kind)?.pauses;
    return {
      name,
      kind,
      pauses,
      title: built_in ? symptom : name,
      text: built_in ? rest.join(". ") : (description ?? ""),
    };
  };
  const offers = new Map<string, Offer[]>([
    ["symptom", presets.filter((preset) => preset.built_in).map(offerOf)],
    [
      "kind",
      kinds.map(({ name, summary, pauses }) => ({ name, title: name, text: summary, pauses })),
    ],
    ["preset", presets.filter((preset) => !preset.built_in).map(offerOf)],
  ]);
  const home = [...offers].find(([, list]) => list.some(({ name }) => name === value))?.[0];
  const way = params.choose && offers.has(params.choose) ? params.choose : (home ?? "kind");
  const shown = offers.get(way) ?? [];

  return (
    <Card
      title="What to record"
      actions={
        <Segmented
          label="Choose"
          value={way}
          options={WAYS}
          onValue={(choose) => replace({ choose })}
        />
      }
    >
      {shown.length ? (
        <div class={`offers offers-${way}`} role="radiogroup" aria-label="What to record">
          {shown.map((offer) => (
            <label class="offer" key={offer.name}>
              <input
                type="radio"
                name="kind"
                checked={offer.name === value}
                onChange={() => push({ kind: offer.name })}
              />
              <span class="row">
                <strong class="grow">{offer.title}</strong>
                {offer.pauses && <Badge tone="warning">pauses</Badge>}
                {offer.kind && <Badge>{offer.kind}</Badge>}
              </span>
              <span class="muted">{offer.text && sentence(offer.text)}</span>
            </label>
          ))}
        </div>
      ) : (
        <Empty
          title="No presets are saved"
          action={<Button href={href("/settings/presets")}>Go to Settings</Button>}
        >
          A preset keeps a kind and its options under one name.
        </Empty>
      )}
    </Card>
  );
}
