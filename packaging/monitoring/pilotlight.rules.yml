groups:
  - name: pilotlight
    rules:
      - alert: PilotlightDown
        expr: up{job="pilotlight"} == 0 or pilotlight_problems > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer in full; see its journal and /api/v1/status."

      - alert: PilotlightNotStoring
        expr: time() - pilotlight_store_watermark_timestamp_seconds > 600 and pilotlight_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has stored nothing for ten minutes; check its disk."

      - alert: PilotlightPaused
        expr: pilotlight_paused == 1
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} has been paused for an hour; POST /api/v1/resume."

      - alert: PilotlightLosingSamples
        expr: >
          rate(pilotlight_losses_total{reason="cpu_ring_full"}[10m])
          / ignoring (reason) rate(pilotlight_cpu_samples_total[10m]) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} loses over 1% of its CPU samples; lower --hz."

      - alert: PilotlightOverBudget
        expr: pilotlight_hz < pilotlight_configured_hz
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} lowered its sampling rate to keep to --cpu-budget."

      - alert: PilotlightPushLagging
        expr: pilotlight_push_lag_seconds > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is 15 minutes behind with {{ $labels.target }}."
