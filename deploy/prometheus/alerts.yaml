# docs/operating.md explains the metrics. Every collector reports the deployment's figures, hence max.
groups:
  - name: fleetprof-collector
    rules:
      - alert: FleetprofNoCollector
        expr: absent(fleetprof_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No fleetprof collector is scraped. Captures cannot be started or read.

      - alert: FleetprofDatabaseDown
        expr: fleetprof_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL. Captures wait in the spools."

      # 503 is a refusal for load, which has its own alert.
      - alert: FleetprofRequestsFail
        expr: |
          sum by (instance) (rate(fleetprof_http_requests_total{status=~"5..",status!="503"}[5m]))
            / sum by (instance) (rate(fleetprof_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of requests. See its log."

      - alert: FleetprofOverloaded
        expr: rate(fleetprof_overload_refusals_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing work at its limit on {{ $labels.limit }}. Add a collector."

      - alert: FleetprofIngestBehind
        expr: max(fleetprof_ingest_queue_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A capture has waited {{ $value | humanizeDuration }} to be read. Add a collector.

      - alert: FleetprofErasureStuck
        expr: max(fleetprof_erasure_queue_files) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} expired artefacts are still in the store. Check that collectors can delete there."

      # Hosts that were retired stay offline, so only a rise counts.
      - alert: FleetprofHostsWentOffline
        expr: |
          max(fleetprof_hosts_offline) - max(fleetprof_hosts_offline offset 1h)
            > 0.1 * max(fleetprof_hosts_online offset 1h)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} more hosts are offline than an hour ago. 'fleetprof hosts' lists them."

  - name: fleetprof-agent
    rules:
      - alert: FleetprofAgentDisconnected
        expr: fleetprof_agent_connected == 0 and on () max(fleetprof_database_up) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reaches no collector, though one is up. It needs both of its ports."

      - alert: FleetprofUploadsFail
        expr: |
          increase(fleetprof_agent_uploads_total{result="failed"}[15m]) > 0
            unless ignoring (result) increase(fleetprof_agent_uploads_total{result="stored"}[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Every upload from {{ $labels.instance }} fails. See its log."

      - alert: FleetprofSpoolFilling
        expr: fleetprof_agent_spool_bytes / fleetprof_agent_spool_limit_bytes > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full. A full one ends captures early."
