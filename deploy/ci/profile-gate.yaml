# A GitHub Actions workflow that fails a pull request which makes a method slower. Copy it into
# .github/workflows. It needs no collector, only a runner with fleetprof, fleetprof-agent and .NET.
# It runs the pull request's code there, so keep strangers' forks off a runner of your own.
name: profile gate
on: pull_request
permissions:
  contents: read

env:
  # A program that does a fixed amount of typical work, for 15 s or more, and exits.
  WORKLOAD: bench/Workload

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {path: test}
      - uses: actions/checkout@v4
        with: {path: base, ref: "${{ github.event.pull_request.base.sha }}"}

      - name: Build both sides
        run: |
          rm -rf built runs
          for side in base test; do
              dotnet publish "$side/$WORKLOAD" --configuration Release --output "built/$side"
          done

      # Two starts of one build differ, so each side needs several. Taking turns spreads the
      # runner's moods over both.
      - name: Record
        run: |
          mkdir -p runs/base runs/test
          for run in 1 2 3 4 5 6; do
              for side in base test; do
                  fleetprof record cpu -o "runs/$side/$run.nettrace" -- \
                      dotnet "built/$side/$(basename "$WORKLOAD").dll" >/dev/null
              done
          done

      # Status 3 is a regression, and 4 too little data to say. The offset leaves the warm-up out.
      - name: Judge
        run: |
          fleetprof flame runs/test --baseline runs/base --from-offset 3s -o changes.html
          fleetprof diff runs/base runs/test --from-offset 3s --gate --format markdown \
              >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: profiles
          path: |
            changes.html
            runs
