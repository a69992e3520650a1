# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yaml]

tests:
  - name: a collector loses its database, then goes away
    interval: 1m
    input_series:
      - series: fleetprof_database_up{instance="c1"}
        values: 1x9 0x9 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: FleetprofDatabaseDown}
      - eval_time: 13m
        alertname: FleetprofDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: c1}
            exp_annotations:
              summary: "c1 cannot reach PostgreSQL. Captures wait in the spools."
      - {eval_time: 19m, alertname: FleetprofNoCollector}
      - eval_time: 26m
        alertname: FleetprofNoCollector
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No fleetprof collector is scraped. Captures cannot be started or read."

  - name: errors count, and refusals are overload
    interval: 1m
    input_series:
      - series: fleetprof_http_requests_total{instance="c1",route="r",status="200"}
        values: 0+90x30
      - series: fleetprof_http_requests_total{instance="c1",route="r",status="500"}
        values: 0+10x30
      - series: fleetprof_http_requests_total{instance="c2",route="r",status="200"}
        values: 0+50x30
      - series: fleetprof_http_requests_total{instance="c2",route="r",status="503"}
        values: 0+50x30
      - series: fleetprof_overload_refusals_total{instance="c1",limit="views"}
        values: 0 9x30
      - series: fleetprof_overload_refusals_total{instance="c2",limit="views"}
        values: 0+50x30
    alert_rule_test:
      - eval_time: 20m
        alertname: FleetprofRequestsFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: c1}
            exp_annotations:
              summary: "c1 fails 10% of requests. See its log."
      - eval_time: 20m
        alertname: FleetprofOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, instance: c2, limit: views}
            exp_annotations:
              summary: "c2 keeps refusing work at its limit on views. Add a collector."

  - name: two collectors raise one alert for the deployment
    interval: 1m
    input_series:
      - series: fleetprof_ingest_queue_age_seconds{instance="c1"}
        values: 200x19 600x40
      - series: fleetprof_ingest_queue_age_seconds{instance="c2"}
        values: 200x19 600x40
      - series: fleetprof_erasure_queue_files{instance="c1"}
        values: 3x19 0 3x40
      - series: fleetprof_erasure_queue_files{instance="c2"}
        values: 3x19 0 3x40
    alert_rule_test:
      - {eval_time: 19m, alertname: FleetprofIngestBehind}
      - eval_time: 30m
        alertname: FleetprofIngestBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A capture has waited 10m 0s to be read. Add a collector."
      - {eval_time: 45m, alertname: FleetprofErasureStuck}
      - eval_time: 55m
        alertname: FleetprofErasureStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "3 expired artefacts are still in the store. Check that collectors can delete there."

  - name: retired hosts raise nothing, and a new loss does
    interval: 1m
    input_series:
      - series: fleetprof_hosts_offline
        values: 500x99 520x30
      - series: fleetprof_hosts_online
        values: 100x99 80x30
    alert_rule_test:
      - {eval_time: 99m, alertname: FleetprofHostsWentOffline}
      - eval_time: 115m
        alertname: FleetprofHostsWentOffline
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "20 more hosts are offline than an hour ago. 'fleetprof hosts' lists them."

  - name: agents are quiet while the collector is to blame
    interval: 1m
    input_series:
      - series: fleetprof_database_up{instance="c1"}
        values: 0x19 1x20
      - series: fleetprof_agent_connected{instance="a1"}
        values: 0x40
      - series: fleetprof_agent_connected{instance="a2"}
        values: 0x19 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: FleetprofAgentDisconnected}
      - eval_time: 35m
        alertname: FleetprofAgentDisconnected
        exp_alerts:
          - exp_labels: {severity: warning, instance: a1}
            exp_annotations:
              summary: "a1 reaches no collector, though one is up. It needs both of its ports."

  - name: only an agent whose every upload fails
    interval: 1m
    input_series:
      - series: fleetprof_agent_uploads_total{instance="a1",result="failed"}
        values: 0+1x40
      - series: fleetprof_agent_uploads_total{instance="a2",result="failed"}
        values: 0+1x40
      - series: fleetprof_agent_uploads_total{instance="a2",result="stored"}
        values: 0+1x40
      - series: fleetprof_agent_uploads_total{instance="a3",result="failed"}
        values: 0x9 1x30
    alert_rule_test:
      - eval_time: 23m
        alertname: FleetprofUploadsFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: a1, result: failed}
            exp_annotations:
              summary: "Every upload from a1 fails. See its log."

  - name: a spool that stays over half full
    interval: 1m
    input_series:
      - series: fleetprof_agent_spool_bytes{instance="a1"}
        values: 75x20
      - series: fleetprof_agent_spool_limit_bytes{instance="a1"}
        values: 100x20
    alert_rule_test:
      - {eval_time: 10m, alertname: FleetprofSpoolFilling}
      - eval_time: 16m
        alertname: FleetprofSpoolFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a1}
            exp_annotations:
              summary: "The spool of a1 is 75% full. A full one ends captures early."
