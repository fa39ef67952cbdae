# For `promtool test rules`: each alert fires on the host that is named after it, and on no other.
rule_files:
  - ../../packaging/monitoring/pilotlight.rules.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="pilotlight",instance="well"}', values: 1+0x70 }
      - { series: 'pilotlight_paused{instance="well"}', values: 0+0x70 }
      - { series: 'pilotlight_store_watermark_timestamp_seconds{instance="well"}', values: 0+60x70 }
      - { series: 'pilotlight_cpu_samples_total{instance="well"}', values: 0+6000x70 }
      - { series: 'pilotlight_losses_total{instance="well",reason="cpu_ring_full"}', values: 0+1x70 }
      - { series: 'pilotlight_hz{instance="well"}', values: 99+0x70 }
      - { series: 'pilotlight_configured_hz{instance="well"}', values: 99+0x70 }
      - { series: 'pilotlight_push_lag_seconds{instance="well",target="parca"}', values: 20+0x70 }
      - { series: 'up{job="pilotlight",instance="Down"}', values: 0+0x70 }
      - { series: 'pilotlight_paused{instance="NotStoring"}', values: 0+0x70 }
      - { series: 'pilotlight_store_watermark_timestamp_seconds{instance="NotStoring"}', values: 0+0x70 }
      - { series: 'pilotlight_paused{instance="Paused"}', values: 1+0x70 }
      - { series: 'pilotlight_store_watermark_timestamp_seconds{instance="Paused"}', values: 0+0x70 }
      - { series: 'pilotlight_cpu_samples_total{instance="LosingSamples"}', values: 0+6000x70 }
      - { series: 'pilotlight_losses_total{instance="LosingSamples",reason="cpu_ring_full"}', values: 0+600x70 }
      - { series: 'pilotlight_hz{instance="OverBudget"}', values: 49+0x70 }
      - { series: 'pilotlight_configured_hz{instance="OverBudget"}', values: 99+0x70 }
      - { series: 'pilotlight_push_lag_seconds{instance="PushLagging",target="parca"}', values: 0+60x70 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="PilotlightDown",instance="Down"}', value: 1 }
          - { labels: '{alertname="PilotlightNotStoring",instance="NotStoring"}', value: 1 }
          - { labels: '{alertname="PilotlightPaused",instance="Paused"}', value: 1 }
          - { labels: '{alertname="PilotlightLosingSamples",instance="LosingSamples"}', value: 1 }
          - { labels: '{alertname="PilotlightOverBudget",instance="OverBudget"}', value: 1 }
          - { labels: '{alertname="PilotlightPushLagging",instance="PushLagging"}', value: 1 }
