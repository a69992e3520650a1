/** What a flame graph's colours mean. */
import { useTheme } from "../theme";
import { colourOfHeat, colourOfHue } from "./flame";

const WIDTHS = "Width is the mean of both shares, so new and vanished frames both show";

export function Legend({ compares }: { compares: boolean }) {
  const dark = useTheme() === "dark";
  const swatch = (hue: number) => (
    <i class="swatch" style={{ background: colourOfHue(hue, 0, dark) }} />
  );
  const scale = [-1, -0.5, 0, 0.5, 1].map((heat) => colourOfHeat(heat, dark)).join();
  return compares ? (
    <div class="flame-legend" title={WIDTHS}>
      <span>
        Shrank by 5 points{" "}
        <i class="heat-scale" style={{ background: `linear-gradient(to right, ${scale})` }} /> grew
        by 5
      </span>
      <span>Width: mean share</span>
    </div>
  ) : (
    <div class="flame-legend">
      <span>{swatch(30)}Your code</span>
      <span>{swatch(195)}Framework</span>
      <span>{swatch(275)}Kernel</span>
    </div>
  );
}
